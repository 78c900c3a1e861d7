"""The `generated-relax` suite: models that are written in TVM's own `nn` frontend.

Each is a small builder. PyTorch, whose interface that frontend follows, gives the expected outputs.
"""
