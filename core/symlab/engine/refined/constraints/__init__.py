"""Constraints: rules and units, which admit, repair or refuse a candidate."""
