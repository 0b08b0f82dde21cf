"""First guesses that linear algebra finds at once, where breeding would take many steps."""
