"""The parts of the Skeletons page."""
