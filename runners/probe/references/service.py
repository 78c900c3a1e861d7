"""The service that runs on zoowatch's own packages: references, conversions and generators.

They are one service so that a framework, which takes seconds to import, is imported once for all.
"""

from __future__ import annotations

from zoowatch_probe.formats.frameworks import import_tensorflow
from zoowatch_probe.protocol import Convert, Generate, Options, Request
from zoowatch_probe.references import convert, prepare
from zoowatch_probe.references.generate import run_generator
from zoowatch_probe.server.fork_server import Service
from zoowatch_probe.trace import Trace


def start(options: Options) -> Service:
    """Load the readers of the formats in `options`. Each request is then handled in a fork."""
    if "tflite" in options.formats:
        import_tensorflow()
    for model_format in options.formats:
        prepare.reader_type(model_format)
    return Service(_handle)


def _handle(request: Request, trace: Trace) -> None:
    if isinstance(request, Generate):
        run_generator(request, trace)
    elif isinstance(request, Convert):
        convert.convert_model(request, trace)
    else:
        prepare.write_expected(request, trace)
