"""How good a model is: its scores, the baselines that it has to beat, and its intervals."""
