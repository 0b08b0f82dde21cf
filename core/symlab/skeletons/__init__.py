"""Explaining each variable with a skeleton, and merging the skeletons into one equation."""
