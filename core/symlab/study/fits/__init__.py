"""Fitting a formula to a dataset, and judging any model by its residuals there."""
