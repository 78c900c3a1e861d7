"""The service that converts a model for compilers that cannot read it as it is.

The result is run by its own format's reference, and must agree with the original's outputs. So a
converter's fault is found here, before any compiler could be blamed for it.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any, Sequence

from zoowatch_probe.formats.cases import flatten, read_facts, read_sets, write_case
from zoowatch_probe.formats.reader import NoReference, Reader
from zoowatch_probe.outputs.compare import Tolerance, compare_outputs
from zoowatch_probe.protocol import CaseFacts, Convert, Converting, Finished, Options, Request
from zoowatch_probe.references import format_writers
from zoowatch_probe.references.prepare import DataSet, open_model, reader_type
from zoowatch_probe.server.fork_server import Service
from zoowatch_probe.trace import Trace


def start(options: Options) -> Service:
    reader_type(options.format)  # Its packages load once, here.
    return Service(_convert)


def _convert(request: Request, trace: Trace) -> None:
    """Write the converted model and its case, or tell `trace` why there is none."""
    assert isinstance(request, Convert)
    source = request.original
    path = Path(request.into)
    try:
        original = open_model(source)
    except NoReference as error:
        trace.send(Finished(str(error)))
        return
    if request.to == "onnx":  # It is the same graph in another encoding, and so has the same case.
        format_writers.as_binary_onnx(source, path)
        shutil.copyfile(Path(source.case), path.with_name("case"))
        trace.send(Finished())
        return
    facts = read_facts(Path(source.case))
    sets = read_sets(Path(source.case))
    trace.send(Converting())
    try:
        converter = getattr(format_writers, f"to_{request.to}")
        order = converter(original, source, facts, path)
        converted = reader_type(request.to)(path, None)
        for index, data_set in enumerate(sets):
            data_set.pop("weights", None)
            data_set["inputs"] = _reordered(data_set["inputs"], order.inputs)
            if "outputs" in data_set:
                _replace_outputs(converted, order, data_set, facts, index, request.tolerance)
    except (MemoryError, OSError):
        raise
    except Exception as error:
        trace.send(Finished(f"{type(error).__name__}: {_gist(str(error))}"))
        return
    names = [spec.name for spec in converted.inputs]
    signature = []
    for name, position in zip(names, order.inputs):
        _, dtype, shape = facts["signature"][position]
        signature.append((name, dtype, shape))
    facts.update({"names": names, "signature": signature, "shapes": {}})
    write_case(path.with_name("case"), facts, sets)
    trace.send(Finished())


def _replace_outputs(
    converted: Reader,
    order: format_writers.Permutation,
    data_set: DataSet,
    facts: CaseFacts,
    index: int,
    configured: Sequence[float | None],
) -> None:
    """Make the outputs of `converted` the expected ones of `data_set`, which is number `index`.

    Raises if they differ from the original's by more than the `configured` or default tolerance.
    """
    positions = order.outputs or range(len(data_set["outputs"]))
    expected = _reordered(data_set["outputs"], positions)
    facts["tolerances"][index] = _reordered(facts["tolerances"][index], positions)
    facts["rounding"][index] = _reordered(facts["rounding"][index], positions)
    allowed = [_overridden(default, configured) for default in facts["tolerances"][index]]
    data_set["outputs"] = converted.run(data_set["inputs"])
    compare_outputs(flatten(data_set["outputs"]), expected, None if facts["random"] else allowed)


def _reordered(items: Sequence[Any], positions: Sequence[int]) -> list[Any]:
    return [items[position] for position in positions]


def _overridden(defaults: Sequence[float], configured: Sequence[float | None]) -> Tolerance:
    limits = []
    for default, limit in zip(defaults, configured):
        limits.append(default if limit is None else limit)
    return Tolerance(*limits)


def _gist(text: str) -> str:
    """Shorten an error's `text`. TFLite's converter lists where it was called from, at length."""
    errors = re.findall(r"error: (?:loc\(.*\): )?(.+)", text)
    if errors:
        return "\n".join(dict.fromkeys(errors))[:1500]
    return text.strip()[:1500]
