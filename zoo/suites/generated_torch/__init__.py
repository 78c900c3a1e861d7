"""The `generated-torch` suite: PyTorch's operators, modules and small graphs, as programs."""
