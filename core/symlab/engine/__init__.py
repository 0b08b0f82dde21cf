"""Looking for a formula: the three methods behind one interface, `evolve.fit`."""
