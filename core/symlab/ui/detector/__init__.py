"""The parts of the page about SuperCDMS: the paper, and single events."""
