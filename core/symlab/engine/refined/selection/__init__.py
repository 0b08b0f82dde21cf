"""Judging forms by their description length, picking one, and writing it as an equation."""
