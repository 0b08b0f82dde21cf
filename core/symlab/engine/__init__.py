"""The three methods, behind one interface: see `fitting.fit`."""
