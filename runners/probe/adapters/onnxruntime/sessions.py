"""Sessions, and models that are written by hand, as a build need not have onnx."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any, Sequence

import onnxruntime

from zoowatch_probe.server.threads import allowed_threads

CPU = "CPUExecutionProvider"
# The numbers of two fields of a graph.
_INPUT = 11
_OUTPUT = 12
_LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]
_EXTERNAL_DATA = b"\x08location"  # the key under which a tensor names its file
_SAVED_WEIGHTS = "session.optimized_model_external_initializers_file_name"


def _field(number: int, *content: bytes) -> bytes:
    """Encode the protobuf field with that `number`. Its `content` must be under 128 bytes."""
    return bytes([number << 3 | 2, sum(map(len, content))]) + b"".join(content)


def one_node(operator: bytes, *tensors: tuple[int, list[int]]) -> bytes:
    """Encode the model y = operator(a, b).

    `tensors` has, for a, b and y, a dtype by ONNX's codes and a shape.
    """
    node = _field(1, _field(1, b"a"), _field(1, b"b"), _field(2, b"y"), _field(4, operator))
    fields = [node]
    for role, name, (dtype, sizes) in zip((_INPUT, _INPUT, _OUTPUT), (b"a", b"b", b"y"), tensors):
        shape = _field(2, *(_field(1, bytes([8, size])) for size in sizes))
        tensor_type = _field(1, bytes([8, dtype]), shape)
        fields.append(_field(role, _field(1, name), _field(2, tensor_type)))
    graph = _field(7, *fields, _field(2, b"g"))
    return b"\x08\x07" + _field(8, b"\x10\x0d") + graph  # IR version 7, opset 13


def sample(size: int = 2) -> bytes:
    """Encode a model that adds two floats to `size` floats."""
    return one_node(b"Add", (1, [2]), (1, [size]), (1, [2]))


def session(
    model: Path | bytes,
    level: int,
    provider: str = CPU,
    verbose: bool = False,
    disabled: Sequence[str] = (),
    saved_as: Path | None = None,
) -> Any:
    """Make a session of `model` at that optimization `level`, on `provider` and no other.

    The optimised model is also `saved_as` that file, if one is given.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, _LEVELS[level])
    # Our own samples run before the probe forks, when there must be no other thread.
    options.intra_op_num_threads = 1 if isinstance(model, bytes) else allowed_threads()
    options.log_severity_level = 0 if verbose else 4
    if saved_as and isinstance(model, Path):
        options.optimized_model_filepath = str(saved_as)
        if _EXTERNAL_DATA in model.read_bytes():  # Else it may point to files that are not there.
            options.add_session_config_entry(_SAVED_WEIGHTS, "weights.bin")
    source = model if isinstance(model, bytes) else str(model)
    keywords: dict[str, Any] = {"enable_fallback": False}
    if disabled:
        keywords["disabled_optimizers"] = list(disabled)
    inference = onnxruntime.InferenceSession(source, options, [provider], **keywords)
    # Older releases ignore `enable_fallback`, and would repeat a failed run on the CPU.
    inference.disable_fallback()
    if provider not in inference.get_providers():
        raise RuntimeError(f"ONNX Runtime dropped {provider}, and went on with the CPU.")
    return inference


def reloaded_session(
    model: Path, level: int, provider: str, verbose: bool, disabled: Sequence[str]
) -> Any:
    """Save what `session` makes of `model`, and return a session that runs that file as it is."""
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        saved = Path(folder, "saved.ort" if model.suffix == ".ort" else "saved.onnx")
        session(model, level, provider, verbose, disabled, saved_as=saved)
        return session(saved, 0, provider)
