"""The refined method: short sums of terms with fitted constants."""
