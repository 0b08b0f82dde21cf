"""Runs: their settings, their execution, their storage and their results."""
