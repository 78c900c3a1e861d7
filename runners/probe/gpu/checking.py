"""The end of a job that is only compiled: a pass for each tool that reads its GPU code."""

from __future__ import annotations

from collections import defaultdict

from zoowatch_probe.adapter import GpuCode
from zoowatch_probe.facts import Cause
from zoowatch_probe.gpu.tools import TOOLS, Tool, ToolUnfit
from zoowatch_probe.protocol import Facts
from zoowatch_probe.trace import Checks, Inspection, Trace


def check_gpu_code(trace: Trace, pieces: list[GpuCode]) -> None:
    """Have the vendors' tools compile `pieces`. Raises GpuCodeRefused if one finds a fault.

    Code that no tool could judge leaves the job passing, with a cause that says so.
    """
    by_language = defaultdict(list)
    for piece in pieces:
        by_language[piece.language].append(piece)
    for language, alike in by_language.items():
        if language not in TOOLS:
            _say_uncompiled(trace, f"zoowatch has no tool that reads {language}.")
            continue
        try:
            _compile(trace, TOOLS[language], alike)
        except ToolUnfit as unfit:
            _say_uncompiled(trace, str(unfit))
            trace.send(Facts(outdated=True))  # The machine may have a fit tool next time.


def _compile(trace: Trace, tool_type: type[Tool], pieces: list[GpuCode]) -> None:
    """Run a tool on all `pieces` as one pass, which has a verdict unless the tool is unfit."""
    with trace.untimed():
        tool = tool_type()
    checks: Checks = {}
    unfit = None
    with trace.running(
        tool.name,
        inspect=lambda: Inspection(checks, changed=False),
        before=lambda: Inspection({}, subject=_text_of(pieces)),
    ):
        try:
            for piece in pieces:
                tool.check(piece.content, piece.architecture)
            checks[tool.name] = ""
        except ToolUnfit as error:  # Out of the block, it would be a failure of the pass.
            unfit = error
    if unfit:
        raise unfit
    architecture = pieces[0].architecture
    ending = f" for {architecture}" if architecture else ""
    with trace.untimed():
        trace.notes.append(f"{tool.name} {tool.version()} accepts its GPU code{ending}.")


def _text_of(pieces: list[GpuCode]) -> str | None:
    """Return the source in `pieces`, which is kept if the pass fails. A binary has none."""
    content = b"\n".join(piece.content for piece in pieces)
    return None if b"\0" in content else content.decode(errors="replace")


def _say_uncompiled(trace: Trace, reason: str) -> None:
    trace.cause = Cause.GPU_CODE_NOT_COMPILED
    trace.notes.append(f"Its GPU code was not compiled: {reason}")
