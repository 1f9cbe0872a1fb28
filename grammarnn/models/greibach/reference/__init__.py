"""Exact values. They share no code with the samplers, and so can check them."""
