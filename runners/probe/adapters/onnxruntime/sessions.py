"""Sessions, and models that are written by hand, as a build need not have onnx."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import onnxruntime

from zoowatch_probe.server.threads import allowed_threads

CPU = "CPUExecutionProvider"
_LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]


def _part(number: int, *content: bytes) -> bytes:
    """A short field of a protobuf."""
    return bytes([number << 3 | 2, sum(map(len, content))]) + b"".join(content)


def one_node(operator: bytes, *tensors: tuple[int, list[int]]) -> bytes:
    """y = operator(a, b). `tensors` are their dtypes, by ONNX's codes, and their shapes."""
    fields = [_part(1, _part(1, b"a"), _part(1, b"b"), _part(2, b"y"), _part(4, operator))]
    for role, name, (dtype, sizes) in zip((11, 11, 12), (b"a", b"b", b"y"), tensors):
        shape = _part(2, *(_part(1, bytes([8, size])) for size in sizes))
        fields.append(_part(role, _part(1, name), _part(2, _part(1, bytes([8, dtype]), shape))))
    graph = _part(7, *fields, _part(2, b"g"))
    return b"\x08\x07" + _part(8, b"\x10\x0d") + graph  # IR version 7, opset 13


def sample(size: int = 2) -> bytes:
    """Adds two floats to `size` floats."""
    return one_node(b"Add", (1, [2]), (1, [size]), (1, [2]))


def session(
    model: Path | bytes,
    level: int,
    provider: str = CPU,
    verbose: bool = False,
    disabled: Sequence[str] = (),
) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, _LEVELS[level])
    # Our own samples run before the probe forks, when there must be no other thread.
    options.intra_op_num_threads = 1 if isinstance(model, bytes) else allowed_threads()
    options.log_severity_level = 0 if verbose else 4
    source = model if isinstance(model, bytes) else str(model)
    more = {"disabled_optimizers": list(disabled)} if disabled else {}
    made = onnxruntime.InferenceSession(source, options, [provider], enable_fallback=False, **more)
    # Older releases ignore that keyword, and would repeat a failed run on the CPU.
    made.disable_fallback()
    if provider not in made.get_providers():
        raise RuntimeError(f"ONNX Runtime dropped {provider}, and went on with the CPU.")
    return made
