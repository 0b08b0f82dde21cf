"""What a search is to do: its ranges, what is known beforehand, and the command that repeats it."""
