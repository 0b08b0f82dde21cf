"""The paper's algorithm: as gplearn runs it, and compiled."""
