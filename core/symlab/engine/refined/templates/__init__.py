"""Forms with frozen parts, with parameters for each group, or with terms that must agree in their units."""
