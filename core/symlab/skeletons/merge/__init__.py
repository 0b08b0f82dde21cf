"""From each variable's skeletons to one equation: starts are built from them, and `refined` goes on from there."""
