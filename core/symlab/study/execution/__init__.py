"""Carrying runs out: the worker, its coordinator, and where fits run."""
