"""The parts of the Equations page."""
