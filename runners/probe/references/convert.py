"""The service that converts a model for compilers that cannot read it as it is.

The result is run by its own format's reference, and must agree with the original's outputs. So a
converter's fault is found here, before any compiler could be blamed for it.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence

from zoowatch_probe.formats.cases import flatten, read_facts, read_sets, write_case
from zoowatch_probe.formats.reader import Reader
from zoowatch_probe.outputs.compare import Tolerance, compare_outputs
from zoowatch_probe.protocol import CaseFacts, Convert, Converting, Finished, Options, Request
from zoowatch_probe.references import converters
from zoowatch_probe.references.prepare import DataSet, open_model, reader_type
from zoowatch_probe.server.fork_server import Service
from zoowatch_probe.trace import Trace


def start(options: Options) -> Service:
    reader_type(options.format)  # Its packages load once, here.

    def handle(request: Request, trace: Trace) -> None:
        assert isinstance(request, Convert)
        source, path = request.original, Path(request.into)
        original, case = open_model(source), Path(source.case)
        facts, sets = read_facts(case), read_sets(case)
        trace.send(Converting())
        try:
            order = getattr(converters, f"to_{request.to}")(original, source, facts, path)
            converted = reader_type(request.to)(path, None)
            for index, each in enumerate(sets):
                each.pop("weights", None)
                each["inputs"] = [each["inputs"][i] for i in order.inputs]
                if "outputs" in each:
                    _check(converted, order, each, facts, index, request.tolerance)
        except (MemoryError, OSError):
            raise
        except Exception as error:
            trace.send(Finished(f"{type(error).__name__}: {_telling(str(error))}"))
            return
        names = [each.name for each in converted.inputs]
        fed = (facts["signature"][index] for index in order.inputs)
        signature = [(name, dtype, shape) for name, (_, dtype, shape) in zip(names, fed)]
        facts.update({"names": names, "signature": signature, "shapes": {}})
        write_case(path.with_name("case"), facts, sets)
        trace.send(Finished())

    return Service(handle)


def _check(
    converted: Reader,
    order: converters.Permutation,
    data_set: DataSet,
    facts: CaseFacts,
    index: int,
    given: Sequence[float | None],
) -> None:
    """From here on, the converted model's own outputs are the expected ones."""
    wanted = order.outputs or range(len(data_set["outputs"]))
    expected = [data_set["outputs"][i] for i in wanted]
    facts["tolerances"][index] = usual = [facts["tolerances"][index][i] for i in wanted]
    facts["rounding"][index] = [facts["rounding"][index][i] for i in wanted]
    allowed = [Tolerance(*(u if g is None else g for u, g in zip(each, given))) for each in usual]
    data_set["outputs"] = converted.run(data_set["inputs"])
    compare_outputs(flatten(data_set["outputs"]), expected, None if facts["random"] else allowed)


def _telling(text: str) -> str:
    """The TFLite converter's errors come after the places that they were called from."""
    errors = re.findall(r"error: (?:loc\(.*\): )?(.+)", text)
    return "\n".join(dict.fromkeys(errors))[:1500] or text.strip()[:1500]
