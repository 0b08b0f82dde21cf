"""Proposers: all that offers forms to the loop. `roster` lists them."""
