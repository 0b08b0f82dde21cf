"""The published SuperCDMS results, and running them again."""
