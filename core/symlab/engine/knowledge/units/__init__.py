"""Dimensional analysis."""
