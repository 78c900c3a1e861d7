"""Edits to one converter of TVM's ONNX frontend."""

import ast

FRONTEND = "python/tvm/relax/frontend/onnx/onnx_frontend.py"
HARMLESS = "_ = None"
WRONG = "inputs[0] = bb.normalize(relax.op.add(inputs[0], inputs[0]))"


def with_statement(text, converter, statement):
    """It comes first in each of the class's methods that convert a node."""
    (found,) = (each for each in ast.parse(text).body if getattr(each, "name", "") == converter)
    methods = [each for each in found.body if "_impl" in getattr(each, "name", "")]
    assert methods, converter
    lines = text.splitlines(keepends=True)
    for method in reversed(methods):
        first = method.body[1 if ast.get_docstring(method) else 0]
        lines.insert(first.lineno - 1, f"{' ' * first.col_offset}{statement}\n")
    return "".join(lines)
