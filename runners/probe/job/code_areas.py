"""Measures with coverage.py which statements and branches of a compiler's code areas are run.

Only the bodies of functions count. The rest runs whenever a file is imported, whatever the zoo is.
"""

from __future__ import annotations

import ast
import importlib
import json
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence, Tuple

import coverage

from zoowatch_probe.protocol import FunctionCode

Arcs = Dict[str, List[Tuple[int, int]]]


class _File(NamedTuple):
    area: str
    name: str  # from the folder of the compiler's module


class CodeAreas:
    def __init__(self, module: str, areas: Sequence[Sequence[str]]) -> None:
        """Each of `areas` is a name, then patterns for its files from the folder of `module`."""
        package = Path(str(importlib.import_module(module).__file__)).parent
        self._files: dict[str, _File] = {}  # by real path, as coverage.py names them
        for area, *patterns in areas:
            for pattern in patterns:
                for path in sorted(package.glob(pattern)):
                    file = _File(area, str(path.relative_to(package)))
                    self._files.setdefault(str(path.resolve()), file)
        # Forks inherit it, with all that it has found out about which files to trace.
        self._tracer = self._new_tracer()

    def _new_tracer(self) -> Any:
        tracer = coverage.Coverage(
            data_file=None, config_file=False, branch=True, include=list(self._files)
        )
        tracer.set_option("run:disable_warnings", ["no-data-collected"])
        return tracer

    @contextmanager
    def measuring(self, label: str) -> Iterator[None]:
        """Record what the block runs, under `label`."""
        self._tracer.start()
        self._tracer.switch_context(label)
        try:
            yield
        finally:
            self._tracer.stop()

    def arcs(self, label: str) -> Arcs:
        """Return by file the steps from line to line that were recorded under `label`."""
        data = self._tracer.get_data()
        data.set_query_context(label)
        arcs = {}
        for path in data.measured_files().intersection(self._files):
            if steps := data.arcs(path):
                arcs[self._files[path].name] = steps
        return arcs

    def functions(self, arcs: Arcs) -> list[FunctionCode]:
        """List every function of the areas, with what `arcs` leave unreached in it."""
        if not self._files:
            return []
        tracer = self._new_tracer()
        steps = {
            path: set(map(tuple, arcs.get(name, ()))) for path, (_, name) in self._files.items()
        }
        tracer.get_data().add_arcs(steps)
        tracer.json_report(list(self._files), outfile="coverage.json")
        reports = {}
        for path, report in json.loads(Path("coverage.json").read_text())["files"].items():
            reports[str(Path(path).resolve())] = report

        functions = []
        for path, file in self._files.items():
            for name, body in _bodies_in(ast.parse(Path(path).read_bytes())):
                functions.append(_function_code(file, name, body, reports[path]))
        return functions


def _bodies_in(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, range]]:
    """Yield the name and the body's lines of each function in `node` that is inside no other."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            # A body on the line of its `def` cannot be told from that, which runs at import.
            first = max(child.body[0].lineno, child.lineno + 1)
            for decorator in getattr(child.body[0], "decorator_list", []):
                first = min(first, decorator.lineno)
            yield prefix + child.name, range(first, (child.end_lineno or first) + 1)
        elif isinstance(child, ast.ClassDef):
            yield from _bodies_in(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _bodies_in(child, prefix)


def _function_code(file: _File, name: str, body: range, report: dict[str, Any]) -> FunctionCode:
    """Cut the function with this `body` out of coverage.py's `report` of its `file`."""
    run = [line for line in report["executed_lines"] if line in body]
    unreached = [line for line in report["missing_lines"] if line in body]
    branches_run = sum(start in body for start, _ in report["executed_branches"])
    branches_left = sum(start in body for start, _ in report["missing_branches"])
    return FunctionCode(
        area=file.area,
        file=file.name,
        name=name,
        lines=sorted(run + unreached),
        unreached=unreached,
        branches=branches_run + branches_left,
        branches_run=branches_run,
    )
