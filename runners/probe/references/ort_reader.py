"""ONNX Runtime's own format. It can save such a file as ONNX, which is then read like any."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import onnxruntime

from zoowatch_probe.formats.onnx_files import all_graphs, parse_onnx
from zoowatch_probe.formats.reader import Builder, NoReference, Unreadable
from zoowatch_probe.references.onnx_reader import OnnxReader
from zoowatch_probe.references.onnx_sessions import plain_session


class OrtReader(OnnxReader):
    def __init__(self, path: Path, builder: Builder | None = None) -> None:
        with TemporaryDirectory() as folder:
            saved = Path(folder, "model.onnx")
            save_as_onnx(path, saved)
            super().__init__(saved)


def save_as_onnx(path: Path, into: Path) -> None:
    """Write the graph of the .ort file at `path` `into` an ONNX file, with no further optimising.

    Raises Unreadable for a damaged file, and NoReference for one that another build may load.
    """
    content = path.read_bytes()
    if content[4:8] != b"ORTM":
        raise Unreadable("The file is not in ONNX Runtime's format. If it is ONNX, name it .onnx.")
    try:
        plain_session(content, save_into=into)
    except Exception as error:
        if "verification failed" in str(error):
            raise Unreadable(
                "The file is truncated or corrupt. Copy or convert it again."
            ) from error
        reason = " ".join(str(error).split())[-300:]
        raise NoReference(
            f"ONNX Runtime {onnxruntime.__version__} cannot load the file ({reason})"
        ) from error

    model = parse_onnx(into)
    model.graph.name = "main"  # The format keeps none, and ONNX demands one.
    # It lists every domain that it knows. Frontends take the first for the model's opset.
    used = {"", *(node.domain for graph in all_graphs(model) for node in graph.node)}
    for opset in list(model.opset_import):
        if opset.domain not in used:
            model.opset_import.remove(opset)
    model.opset_import.sort(key=lambda opset: opset.domain)
    onnx.save(model, into)
