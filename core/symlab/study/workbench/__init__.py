"""Understanding one equation and changing it, on training and validation rows only."""
