"""Differential equations: finding them, fitting them, and what is said of the result."""
