"""Gets a GPU's code out of TVM, the same on every machine. A reproducer holds this text."""

from __future__ import annotations

import os
import re
from typing import Any, Callable, Iterator

import tvm

# Modules of these kinds are for the host, or are machine code that LLVM has made.
_NO_SOURCE = re.compile(r"llvm|c|stackvm|.*Executable|const_loader|metadata|.*library|hip|rocm")


def build_without_a_card(target: Any, file_in_wheel: Callable[[str], object]) -> None:
    """Keep builds for `target` from asking this machine for a vendor's toolkit.

    Its lack would pass for TVM's error.
    """
    # Where a driver is installed, TVM would compile the source with whatever toolkit it finds.
    os.environ["TVM_COMPILE_FORCE_FALLBACK"] = "1"
    register = getattr(tvm, "register_global_func", None) or tvm.register_func
    if target.kind.name == "nvptx":
        path = str(file_in_wheel("nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc"))
        register("tvm_callback_libdevice_path", lambda *_: path, override=True)
    if target.kind.name == "rocm":  # LLVM still makes the machine code, which is left unlinked.
        register("tvm_callback_rocm_bitcode_path", lambda *_: [], override=True)
        register("tvm_callback_rocm_link", lambda code: bytearray(code), override=True)


def modules_in(library: Any) -> Iterator[tuple[str, Callable[[str], str]]]:
    """Yield the kind of each module in `library`, with what returns its source in a format."""
    waiting = [] if library is None else [library]  # Relay's VM has none without kernels.
    while waiting:
        module = waiting.pop()
        if hasattr(module, "inspect_source"):
            waiting.extend(module.imports)
            yield str(module.kind), module.inspect_source
        else:
            waiting.extend(module.imported_modules)
            yield str(module.type_key), module.get_source


def gpu_code_in(library: Any, target: Any) -> list[tuple[str, bytes, str]]:
    """Return the language, source and architecture of each module for `target`'s device."""
    attributes = dict(target.attrs.items())
    architecture = str(attributes.get("arch") or attributes.get("mcpu") or "")
    pieces = []
    for kind, source_of in modules_in(library):
        if kind == "cuda" and target.kind.name == "nvptx":
            pieces.append(("ptx", source_of("ptx").encode(), architecture))
        elif kind == "cuda":
            pieces.append((kind, source_of("").encode(), architecture))
        elif kind == "opencl":
            pieces.append((kind, source_of("").encode(), ""))
        elif not _NO_SOURCE.fullmatch(kind):
            pieces.append((kind, b"", ""))
    return pieces
