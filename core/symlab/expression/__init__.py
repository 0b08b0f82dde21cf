"""Operators, postfix programs, and formulas as text."""
