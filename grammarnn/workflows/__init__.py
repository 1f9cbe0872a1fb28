"""What each command does, as a typed function that returns a result object."""
