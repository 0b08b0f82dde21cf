"""Searching with what the user already knows: a template, groups that share a form, rules and units."""
