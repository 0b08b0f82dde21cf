"""Rules that an equation must obey over its whole domain."""
