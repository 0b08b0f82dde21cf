"""Numbers for a given formula: kernels, the tape, likelihoods, the optimiser and covariances."""
