"""Fitting a typed formula, with or without starts, on arrays."""
