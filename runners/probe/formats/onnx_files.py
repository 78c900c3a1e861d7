"""Reading ONNX files, for the reference and the adapters alike."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterator

# The suffixes of ONNX as text, and onnx's name for each serialisation.
TEXT_FORMS = {
    ".onnxtxt": "onnxtxt",
    ".onnxtext": "onnxtxt",
    ".onnxjson": "json",
    ".json": "json",
    ".txtpb": "textproto",
    ".textproto": "textproto",
    ".prototxt": "textproto",
    ".pbtxt": "textproto",
}


def graphs(graph: Any) -> Iterator[Any]:
    """Yield `graph`, which may also be a function, and then every graph inside it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)
            else:
                for inner in attribute.graphs:
                    yield from graphs(inner)


def all_graphs(model: Any) -> list[Any]:
    """List the main graph of `model`, its functions, and every graph inside those."""
    listed = list(graphs(model.graph))
    for function in model.functions:
        listed.extend(graphs(function))
    return listed


def parse_onnx(path: Path) -> Any:
    """Return the model in the binary or text file at `path`, without its external data."""
    import onnx

    form = TEXT_FORMS.get(path.suffix.lower())
    if form is None:
        return onnx.load_model_from_string(path.read_bytes())
    text = path.read_text("utf-8-sig")
    if form == "onnxtxt":  # The other way in warns at every call.
        return onnx.parser.parse_model(text)
    return onnx.load_model_from_string(text, form)


def declared_types(model: Any) -> dict[str, int]:
    """Return the dtype of each tensor of `model` that has one declared."""
    types = {}
    for graph in graphs(model.graph):
        for tensor in graph.initializer:
            types[tensor.name] = tensor.data_type
        for value in [*graph.input, *graph.value_info, *graph.output]:
            types[value.name] = value.type.tensor_type.elem_type
    return types


def load_onnx(path: Path) -> Any:
    """Load the model at `path`, with its external data read in.

    onnx.load refuses data behind a link, which is how the Hugging Face cache keeps every file.
    """
    import onnx

    model = parse_onnx(path)
    for graph in all_graphs(model):
        tensors = list(getattr(graph, "initializer", []))
        for node in graph.node:
            for attribute in node.attribute:
                tensors += [attribute.t, *attribute.tensors]
        for tensor in tensors:
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                _read_in(tensor, path.parent)
    return model


class ExternalDataError(Exception):
    """A tensor's external data cannot be read."""


def _read_in(tensor: Any, folder: Path) -> None:
    """Fill `tensor` with its external data, from a file in `folder`."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = Path(entries.get("location", ""))
    about = f"The external data file {location}, which holds the tensor {tensor.name},"
    if location.is_absolute() or ".." in location.parts:
        raise ExternalDataError(f"{about} lies outside the model's folder. Move it inside.")
    if not (folder / location).is_file():
        raise ExternalDataError(f"{about} is missing. Put it beside the model.")
    with (folder / location).open("rb") as file:
        if is_lfs_pointer(file.read(64)):
            raise ExternalDataError(f"{about} is a Git LFS pointer. Run `git lfs pull`.")
        file.seek(int(entries.get("offset", 0)))
        length = int(entries.get("length", -1))
        content = file.read(length)
    if len(content) < length:
        raise ExternalDataError(f"{about} is truncated. Copy or download it again.")
    tensor.raw_data = content
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def is_lfs_pointer(start: bytes) -> bool:
    return start.startswith(b"version https://git-lfs")
