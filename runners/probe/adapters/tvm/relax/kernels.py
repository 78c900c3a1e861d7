"""Calls a TIR function as a model. repro.py has a copy of this file's code.

TIR does not say which buffers are inputs and which are outputs. So the function's body decides: an
output is a buffer that it may write, and an input is any but one that it writes before it reads.
The body is read as TVMScript, which changes far less between releases than TIR's classes do.
"""

from __future__ import annotations

import ast
import re
from typing import Any, Dict, Iterator, NamedTuple

import numpy as np

OPEN_SIZE = 16  # of a dimension that no input settles
# These take a part of a buffer, and give another way to reach it.
_ALIASING = ("match_buffer", "address_of")


class Unfit(Exception):
    """We cannot call the function."""


class Parameter(NamedTuple):
    name: str
    dtype: str
    shape: list[int | str] | None  # None for a scalar
    is_input: bool
    is_output: bool = False


def parameters_of(function: Any) -> list[Parameter]:
    """Describe the parameters of `function`, a PrimFunc. Raises Unfit."""
    definition = ast.parse(function.script()).body[-1]
    assert isinstance(definition, ast.FunctionDef)
    first_access: dict[str, str] = {}
    written = set()
    for statement in definition.body:
        for name, access in _accesses(statement):
            first_access.setdefault(name, access)
            if access != "read":
                written.add(name)

    parameters = []
    for variable, name in zip(function.params, _names_in_body(definition)):
        buffer = variable if hasattr(variable, "shape") else None
        if hasattr(function, "buffer_map"):
            buffer = function.buffer_map.get(variable)
        if buffer is None:
            parameters.append(Parameter(name, _dtype_of(variable), None, is_input=True))
            continue
        shape = [_size_or_formula(dim) for dim in buffer.shape]
        _check_is_compact(name, shape, buffer.strides)
        is_input = first_access.get(name) != "write"
        parameters.append(Parameter(name, _dtype_of(buffer), shape, is_input, name in written))

    # A scalar that is an input's size follows from that input.
    settled: set[int | str] = set()
    for parameter in parameters:
        if parameter.is_input:
            settled.update(parameter.shape or [])
    for index, parameter in enumerate(parameters):
        if parameter.shape is None and parameter.name in settled:
            parameters[index] = parameter._replace(is_input=False)
    return parameters


def arguments_for(parameters: list[Parameter], inputs: list[Any]) -> list[Any]:
    """Return an array or a number for each of `parameters`: one of `inputs`, or a new output."""
    names = [parameter.name for parameter in parameters if parameter.is_input]
    given = dict(zip(names, inputs))
    sizes = _Sizes()
    for parameter in parameters:
        if parameter.is_input and parameter.shape is None:
            sizes[parameter.name] = given[parameter.name].item()
        elif parameter.is_input:
            sizes.update(zip(parameter.shape or [], given[parameter.name].shape))
    arguments = []
    for parameter in parameters:
        if parameter.shape is None:
            arguments.append(sizes[parameter.name])
        elif parameter.is_input:
            arguments.append(given[parameter.name])
        else:
            shape = [eval(str(dim), {}, sizes) for dim in parameter.shape]
            arguments.append(np.zeros(shape, parameter.dtype))
    return arguments


class _Sizes(Dict[Any, Any]):
    def __missing__(self, name: str) -> int:
        return OPEN_SIZE


def _names_in_body(definition: ast.FunctionDef) -> list[str]:
    """Return the name by which `definition` uses each parameter. A handle's is its buffer's."""
    buffers = {}
    for node in definition.body:
        if not isinstance(node, ast.Assign) or not isinstance(node.value, ast.Call):
            continue
        if _callee(node.value) == "match_buffer":
            handle, buffer = node.value.args[0], node.targets[0]
            if isinstance(handle, ast.Name) and isinstance(buffer, ast.Name):
                buffers[handle.id] = buffer.id
    return [buffers.get(argument.arg, argument.arg) for argument in definition.args.args]


def _callee(node: ast.AST) -> str:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.attr
    return ""


def _accesses(node: ast.AST, is_lent: bool = False) -> Iterator[tuple[str, str]]:
    """Yield each name that `node` uses, in order, with "read", "write" or "either".

    `is_lent` says that `node` is handed to something that may write through it.
    """
    if _callee(node) in ("reads", "writes"):  # They only annotate a block.
        return
    if isinstance(node, ast.Name):
        if isinstance(node.ctx, ast.Load):
            yield node.id, "either"
    elif isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
        yield from _accesses(node.slice)
        if isinstance(node.ctx, ast.Store):
            yield node.value.id, "write"
        else:
            yield node.value.id, "either" if is_lent else "read"
    elif isinstance(node, ast.Assign):
        for part in [node.value, *node.targets]:
            yield from _accesses(part)
    else:
        is_operation = isinstance(node, ast.Expr)  # A call that is made for its effect.
        lends = is_operation or (is_lent and isinstance(node, ast.Call))
        for child in ast.iter_child_nodes(node):
            yield from _accesses(child, lends or _callee(node) in _ALIASING)


def _dtype_of(value: Any) -> str:
    dtype = value.dtype if hasattr(value, "dtype") else value.ty
    name = str(getattr(dtype, "dtype", dtype))
    if not re.fullmatch(r"bool|(u?int|b?float)(8|16|32|64)", name):
        raise Unfit(f"We cannot make up a value for the parameter {value}, of the type {name}.")
    return name


def _size_or_formula(dim: Any) -> int | str:
    if hasattr(dim, "value") and isinstance(dim.value, int):
        return dim.value
    formula = str(dim).splitlines()[-1]
    formula = re.sub(r'T\.int\d+(?=\()|T\.Cast(?=\(")|"int\d+", ', "", formula)
    formula = re.sub(r"\((\w+)\)", r"\1", formula)
    if not re.fullmatch(r"[\w +\-*/()]+", formula):
        raise Unfit(f"We cannot work out the dimension {dim}.")
    return formula


def _check_is_compact(name: str, shape: list[int | str], strides: Any) -> None:
    """Raise Unfit if the buffer `name` of this `shape` has fixed `strides` that leave gaps."""
    compact: int | None = 1
    for size, stride in reversed(list(zip(shape, map(_size_or_formula, strides)))):
        if isinstance(stride, int) and stride != compact:
            raise Unfit(f"We cannot hand TVM a tensor with the strides of {name}.")
        compact = compact * size if compact and isinstance(size, int) else None
