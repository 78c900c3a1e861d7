"""Decides what two results show, where a vendor's tool has read the GPU code of only one."""

from zoowatch.zoo.records.results import Result
from zoowatch_probe.facts import GPU_TOOLS, Cause


def is_uncompiled(result: Result) -> bool:
    """Tell whether `result`'s job generated code for a GPU that no vendor's tool has judged."""
    return result.cause == Cause.GPU_CODE_NOT_COMPILED


def was_compiled(result: Result) -> bool | None:
    """Tell whether vendors' tools accept all of `result`'s GPU code. None: it did not get there."""
    if is_uncompiled(result):
        return False
    if GPU_TOOLS.isdisjoint(result.checkers):
        return None
    return True


def went_without(result: Result, pass_name: str | None) -> bool:
    """Tell whether `pass_name` is a vendor's tool, and `result` passes with code that it missed."""
    return pass_name in GPU_TOOLS and is_uncompiled(result) and pass_name not in result.checkers


def lost_compiler(old: Result, new: Result) -> str | None:
    """Say so if a tool accepted or refused the code of `old`, and never judged that of `new`."""
    for name in [*old.checkers, old.pass_name]:
        if went_without(new, name):
            return f"{name} read its GPU code on the old build. {new.message}"
    return None


def why_the_fault_may_be_old(old: Result, new: Result) -> str | None:
    """Say so if a tool refuses the code of `new`, and never judged that of `old`."""
    if not went_without(old, new.pass_name):
        return None
    return (
        f"{new.pass_name} refuses its GPU code, and did not read that of the old build. "
        "Given both builds, `zoowatch run` tries that again."
    )
