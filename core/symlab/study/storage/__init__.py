"""Runs, trials and fits in the store."""
