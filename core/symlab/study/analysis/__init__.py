"""Questions that are asked of a search while it runs or after it."""
