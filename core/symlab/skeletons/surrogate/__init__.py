"""The regressor that stands in for the table, and the curves that it gives along each variable."""
