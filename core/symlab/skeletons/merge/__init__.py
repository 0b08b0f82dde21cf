"""From each variable's skeletons to one equation, as proposers for `refined`."""
