"""What the pages show for traces in time."""
