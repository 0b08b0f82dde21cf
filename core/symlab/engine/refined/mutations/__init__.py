"""The changes that make a child from a form."""
