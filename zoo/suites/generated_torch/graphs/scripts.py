"""The Python file of one graph, which is a builder that needs nothing but PyTorch."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

Shape = Sequence[int]
PART = "torch.graph."  # what the names of all graphs start with

_FILE = """\
import torch
import torch.nn.functional as F


{classes}

def make():
    return Model(), ({examples},)
"""
_CLASS = """\
class {name}(torch.nn.Module):
    def __init__(self):
{members}

    def forward(self, {parameters}):
{lines}
"""


class Caller(NamedTuple):
    """Code around a graph, which torch.compile leaves to eager mode.

    Only a caller can hand a graph inputs that are strided or that alias, call it again, or see
    what it has written. Compilers that read exported programs get the two as one graph.
    """

    parameters: str  # the graph's, as "x, y"
    lines: Sequence[str]  # They call `self.compiled_region`.


class Script(NamedTuple):
    inputs: Mapping[str, Shape]  # of the model. All are float32, from the normal distribution.
    lines: Sequence[str]  # of the graph's `forward`
    members: Sequence[str] = ()  # the lines of its `__init__`
    caller: Caller | None = None


def source_of(script: Script) -> str:
    """Returns a file whose function `make` is the builder of `script`."""
    inputs = ", ".join(script.inputs)
    if script.caller:
        region = _class("Region", script.members, script.caller.parameters, script.lines)
        model = _class("Model", ["self.compiled_region = Region()"], inputs, script.caller.lines)
        classes = f"{region}\n\n{model}"
    else:
        classes = _class("Model", script.members, inputs, script.lines)
    examples = [f"torch.randn({list(shape)})" for shape in script.inputs.values()]
    return _FILE.format(classes=classes, examples=", ".join(examples))


def _class(name: str, members: Sequence[str], parameters: str, lines: Sequence[str]) -> str:
    members_text = _indented(["super().__init__()", *members])
    lines_text = _indented(lines)
    return _CLASS.format(name=name, members=members_text, parameters=parameters, lines=lines_text)


def _indented(lines: Sequence[str]) -> str:
    return "\n".join(f"        {line}" for line in "\n".join(lines).splitlines())
