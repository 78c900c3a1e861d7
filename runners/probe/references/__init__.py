"""Validates a model, makes its inputs and computes its expected outputs."""
