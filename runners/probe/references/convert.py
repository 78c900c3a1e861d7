"""Converts a model for compilers that cannot read it as it is.

The result is run by its own format's reference, and must agree with the original's outputs. So a
converter's fault is found here, before any compiler could be blamed for it.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any, Sequence

from zoowatch_probe.formats.cases import DataSet, read_facts, read_sets, write_case
from zoowatch_probe.formats.reader import NoReference, Reader
from zoowatch_probe.outputs.checking import Bounds, OutputCheck
from zoowatch_probe.outputs.rounding import store_roundings
from zoowatch_probe.protocol import CaseFacts, Convert, Converting, Finished
from zoowatch_probe.references import format_writers
from zoowatch_probe.references.prepare import open_model, reader_type
from zoowatch_probe.trace import Trace


def convert_model(request: Convert, trace: Trace) -> None:
    """Write the converted model and its case, or tell `trace` why there is none."""
    source = request.original
    path = Path(request.into)
    try:
        original = open_model(source)
    except NoReference as error:
        trace.send(Finished(str(error)))
        return
    if source.format in ("onnx-text", "ort"):  # Only the encoding changes, and not the case.
        format_writers.as_binary_onnx(source, path)
        shutil.copyfile(Path(source.case), path.with_name("case"))
        trace.send(Finished())
        return
    facts = read_facts(Path(source.case))
    sets = read_sets(Path(source.case))
    bounds = Bounds(request.rtol, request.atol)
    trace.send(Converting())
    try:
        converter = getattr(format_writers, f"to_{request.to}")
        order = converter(original, source, facts, path)
        converted = reader_type(request.to)(path, None)
        for data_set in sets:
            data_set.pop("weights", None)
            data_set["inputs"] = _reordered(data_set["inputs"], order.inputs)
            if "outputs" in data_set:
                _replace_outputs(converted, order, data_set, facts, bounds)
    except (MemoryError, OSError):
        raise
    except Exception as error:
        cause: BaseException = error
        # PyTorch's exporter to ONNX wraps the reason in a page of advice.
        while type(cause).__module__.startswith("torch.onnx") and cause.__cause__:
            cause = cause.__cause__
        trace.send(Finished(f"{type(cause).__name__}: {_gist(str(cause))}"))
        return
    names = [spec.name for spec in converted.inputs]
    signature = []
    for name, position in zip(names, order.inputs):
        _, dtype, shape = facts["signature"][position]
        signature.append((name, dtype, shape))
    facts.update({"names": names, "signature": signature, "shapes": {}})
    facts["dynamic"] = any(spec.is_dynamic for spec in converted.inputs)
    write_case(path.with_name("case"), facts, sets)
    trace.send(Finished())


def _replace_outputs(
    converted: Reader,
    order: format_writers.Permutation,
    data_set: DataSet,
    facts: CaseFacts,
    bounds: Bounds,
) -> None:
    """Make the outputs of `converted` the expected ones of `data_set`, if they are right."""
    positions = order.outputs or range(len(data_set["outputs"]))
    for role in {"outputs", "rounding"} & data_set.keys():
        data_set[role] = _reordered(data_set[role], positions)
    outputs = converted.run(data_set["inputs"])
    check = OutputCheck(bounds, facts, data_set)
    check.check(outputs, data_set["outputs"])
    store_roundings(data_set, check.roundings(outputs))
    data_set["outputs"] = outputs


def _reordered(items: Sequence[Any], positions: Sequence[int]) -> list[Any]:
    return [items[position] for position in positions]


def _gist(text: str) -> str:
    """Shorten an error's `text`. TFLite's converter lists where it was called from, at length."""
    errors = re.findall(r"error: (?:loc\(.*\): )?(.+)", text)
    if errors:
        return "\n".join(dict.fromkeys(errors))[:1500]
    return text.strip()[:1500]
