"""Dynamic programmes over the derivations of a string."""
