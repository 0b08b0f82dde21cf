"""Programs as text, LaTeX and SymPy."""
