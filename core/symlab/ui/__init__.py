"""The dashboard's figures and widgets."""
