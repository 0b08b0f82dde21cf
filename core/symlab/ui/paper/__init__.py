"""The parts of the page that reproduces the paper."""
