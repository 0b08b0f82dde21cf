"""Solving a law in parts: which parts it has, and then which function each part is."""
