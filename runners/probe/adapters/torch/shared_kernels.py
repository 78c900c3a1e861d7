"""Compiles the C++ kernels of many small models in one run of the C++ compiler.

Most of such a run goes into PyTorch's header, even when that is precompiled. Each job still takes
its own model through Dynamo and Inductor alone. It gets a kernel from here only if that was
compiled from the very text, and by the very command, that the job was about to use.
If such a job does not pass, it runs again alone. If it does, its times and memory are not its own,
and are left out.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, NamedTuple

from torch._inductor import codecache, cpp_builder

_FOLDER = Path("inductor-shared").absolute()
_SOURCE = "SOURCE"
_LIBRARY = "LIBRARY"
# A library holds many Python modules of one name. This variable says which of them is loaded next.
_CHOICE = "ZOOWATCH_KERNEL"
_INITIALIZER = """
PyMODINIT_FUNC PyInit_kernel(void) {{
    const std::string chosen = std::getenv("{variable}");
{choices}
    return nullptr;
}}
"""
_DIRECTIVE = re.compile(r"^[ \t]*(#[ \t]*(?:include|define)\b.*)$", re.MULTILINE)
_FAULTY = re.compile(r"^kernel_(\w+):\d+:\d+: +(?:error|required from here)", re.MULTILINE)
_MOST_TRIES = 3


class Kernel(NamedTuple):
    command: tuple[str, ...]  # with placeholders for its source and its library
    text: str

    @property
    def key(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:32]


def collect() -> list[Kernel]:
    """Have this process only note each kernel that it would compile, in the returned list."""
    kernels: list[Kernel] = []

    def note(builder: Any) -> None:
        if kernel := _kernel_of(builder):
            kernels.append(kernel)

    unloaded = ModuleType("unloaded")
    vars(unloaded)["kernel"] = None
    cpp_builder.CppBuilder.build = note
    codecache.CppCodeCache._load_library = lambda *_: unloaded
    return kernels


def compile_all(kernels: list[Kernel]) -> None:
    """Compile `kernels` into as few libraries as their commands and their includes allow."""
    shutil.rmtree(_FOLDER, ignore_errors=True)
    _FOLDER.mkdir()
    groups = defaultdict(list)
    for kernel in dict.fromkeys(kernels):
        groups[kernel.command, tuple(_DIRECTIVE.findall(kernel.text))].append(kernel)
    for number, group in enumerate(groups.values()):
        _compile(group, _FOLDER / f"library_{number}.so")


def use(on_use: Callable[[], None]) -> None:
    """Have this process take the kernels that are already compiled, and call `on_use` for each."""
    build = cpp_builder.CppBuilder.build

    def build_or_take(builder: Any) -> None:
        kernel = _kernel_of(builder)
        if kernel is None or not (_FOLDER / kernel.key).exists():
            build(builder)
            return
        on_use()
        os.environ[_CHOICE] = kernel.key  # Inductor loads each library as soon as it is built.
        Path(builder.get_target_file_path()).symlink_to(_FOLDER / kernel.key)

    cpp_builder.CppBuilder.build = build_or_take


def _kernel_of(builder: Any) -> Kernel | None:
    """Return what `builder` is about to compile, if that is one kernel with its Python binding."""
    words = shlex.split(builder.get_command_line())
    sources = [word for word in words if word.endswith(".cpp")]
    library = builder.get_target_file_path()
    if len(sources) != 1 or library not in words or not library.endswith(".so"):
        return None
    text = Path(sources[0]).read_text()
    if "PyInit_kernel(" not in text:
        return None
    placeholders = {sources[0]: _SOURCE, library: _LIBRARY}
    return Kernel(tuple(placeholders.get(word, word) for word in words), text)


def _compile(kernels: list[Kernel], library: Path) -> None:
    """Compile `kernels` into `library`. Those that do not compile are left to their own jobs."""
    source = library.with_suffix(".cpp")
    paths = {_SOURCE: str(source), _LIBRARY: str(library)}
    command = [paths.get(word, word) for word in kernels[0].command]
    for _ in range(_MOST_TRIES):
        source.write_text(_joined(kernels))
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            for kernel in kernels:
                (_FOLDER / kernel.key).symlink_to(library)
            return
        faulty = set(_FAULTY.findall(done.stderr))
        kernels = [kernel for kernel in kernels if kernel.key not in faulty]
        if not (faulty and kernels):
            return


def _joined(kernels: list[Kernel]) -> str:
    """Join `kernels`, which have the same directives, each in a namespace of its own.

    Every piece of code stays between the same two directives, and so sees the same declarations.
    """
    lines = []
    splits = [_DIRECTIVE.split(kernel.text) for kernel in kernels]
    for place, pieces in enumerate(zip(*splits)):
        if place % 2:
            lines.append(pieces[0])
            continue
        for kernel, piece in zip(kernels, pieces):
            # These two have C linkage, which knows no namespaces.
            renamed = re.sub(r"\b(PyInit_)?kernel(?=\()", rf"\g<0>_{kernel.key}", piece)
            lines += [f'#line 1 "kernel_{kernel.key}"', f"namespace k{kernel.key} {{", renamed, "}"]
    choices = []
    for key in (kernel.key for kernel in kernels):
        choices.append(f'    if (chosen == "{key}") return k{key}::PyInit_kernel_{key}();')
    initializer = _INITIALIZER.format(variable=_CHOICE, choices="\n".join(choices))
    return "\n".join([*lines, '#line 1 "initializer"', initializer])
