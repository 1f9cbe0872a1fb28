"""The importance-weighted bound of the Pyro program, and its guides."""
