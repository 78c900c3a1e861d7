"""Hands the code that a compiler generated for a GPU to its vendor's compiler, without a card."""
