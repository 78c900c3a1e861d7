"""Python files that call the compiler themselves. They check their own outputs."""

from __future__ import annotations

import ast
from pathlib import Path

from ..cases import Value
from .reader import NoReference, Reader, Unreadable


class ScriptReader(Reader):
    def __init__(self, path: Path) -> None:
        try:
            ast.parse(path.read_bytes(), path.name)
        except (SyntaxError, ValueError) as error:
            raise Unreadable(f"The script is not valid Python: {error}.") from error
        self.inputs, self.operators, self.dtypes, self.output_steps = [], [], [], []
        self.quantized = False

    def check(self) -> None:
        """Only running it tells more."""

    def run(self, inputs: list[Value]) -> list[Value]:
        raise NoReference("a script has no reference")
