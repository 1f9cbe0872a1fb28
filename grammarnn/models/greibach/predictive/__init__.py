"""Draws from the prior or a posterior, and the strings that they generate."""
