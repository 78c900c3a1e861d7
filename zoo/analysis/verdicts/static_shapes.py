"""Decides what one build knew of a job's types, and another does not.

An unknown size is no failure by itself, as a model may be dynamic by design. And a static size is
knowledge only where the job passes: a build that fails may have had it wrong.

Values are never paired or counted, as builds make different ones. So a model that is dynamic on
both builds can lose only its dtypes and its outputs' static sizes.
"""

from zoowatch.zoo.analysis.verdicts.failures import stop_of
from zoowatch.zoo.records.outcomes import STAGES, WORKING, Outcome
from zoowatch.zoo.records.results import Result
from zoowatch_probe.facts import Stage
from zoowatch_probe.static_types import Unknown, includes


def left_unknown(result: Result) -> list[Unknown]:
    """Return what the last typed IR of `result`'s job did not state."""
    return [unknown for unknown in result.unknown_types or [] if not unknown["regained_in"]]


def vouches(result: Result) -> bool:
    """Tell whether `result` shows that the types which its build knew were right."""
    return result.unknown_types is not None and result.outcome in WORKING


def knows(result: Result, unknown: Unknown) -> bool:
    """Tell whether `result`'s build knew what another build left `unknown`."""
    if not vouches(result) or STAGES.index(result.goal) < STAGES.index(unknown["stage"]):
        return False
    return not any(includes(other, unknown) for other in left_unknown(result))


def lost_types(better: Result, worse: Result) -> list[Unknown]:
    """Return what `worse` left unknown and `better` knew, with the values before the outputs."""
    if worse.outcome == Outcome.INVALID:
        return []
    stop = stop_of(worse)
    was_compiled = stop is None or stop.stage > STAGES.index(Stage.CODEGEN)
    lost = []
    for unknown in left_unknown(worse):
        # A job that stopped may not have come to the pass that infers it.
        if knows(better, unknown) and (was_compiled or not _regained(better, unknown)):
            lost.append(unknown)
    return lost


def losing_pass(better: Result, lost: Unknown) -> str:
    """Return the pass that has `lost` a type.

    Where it was at first unknown in `better` too, that is the pass which no longer infers it.
    """
    regained = _regained(better, lost)
    if regained and regained["pass_name"] == lost["pass_name"]:
        return regained["regained_in"] or lost["pass_name"]
    return lost["pass_name"]


def _regained(result: Result, unknown: Unknown) -> Unknown | None:
    for other in result.unknown_types or []:
        if other["regained_in"] and includes(other, unknown):
            return other
    return None


def lines_on(unknowns: list[Unknown]) -> list[str]:
    """Say in a line for each tensor of `unknowns` what its type is."""
    lines = []
    for unknown in unknowns:
        if unknown["output"] is not None:
            tensor = f"Output {unknown['output']}"
        elif unknown["operator"]:
            tensor = f"A value from {unknown['operator']}"
        else:
            tensor = "A value"
        lines.append(f"{tensor} is {unknown['type']} since {unknown['pass_name']}.")
    return list(dict.fromkeys(lines))


def message_on(lost: list[Unknown]) -> str:
    """Say what a build has `lost`. The first line does so by itself."""
    what = "dtype" if lost[0]["part"] == "dtype" else "shape"
    return f"A static {what} is lost. " + "\n".join(lines_on(lost))
