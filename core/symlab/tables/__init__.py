"""Tables: reading them, describing them, splitting them and keeping them."""
