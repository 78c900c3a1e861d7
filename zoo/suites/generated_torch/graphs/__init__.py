"""Small PyTorch graphs, for what a compiler gets wrong beyond single operators.

Each is written as Python, so that Dynamo traces real code, and any release can load it.
"""
