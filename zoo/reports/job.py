"""What there is to say of one job. `show` and the Job page both print it."""

import statistics
from collections.abc import Sequence

from zoowatch.zoo.analysis.ir.divergence import blamed_run
from zoowatch.zoo.analysis.verdicts.failures import COUNTED, PRECISION, failures_in
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.analysis.verdicts.static_shapes import left_unknown, lines_on
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Fault, PassRun, Result
from zoowatch.zoo.store.queries import Detail


def figures_of(detail: Detail) -> dict[str, str]:
    """Return each thing that the job measured, by its name, as text with its unit."""
    attempt = detail.attempt
    figures = {}
    if attempt["peak_memory"] is not None and attempt["stages"]:
        figures["Peak memory"] = f"{attempt['peak_memory'] / 2**20:,.0f} MiB"
    if samples := attempt["latencies_ms"]:
        median = statistics.median(samples)
        figures["Run latency"] = f"{median:,.3f} ms, the median of {len(samples)}"
    if attempt["max_error"] is not None:
        figures["Largest error"] = f"{attempt['max_error']:.3g}"
    if attempt["drift"]:
        figures["Drift"] = f"{attempt['drift']:,.3g}× the most that rounding explains"
    if attempt["score"] is not None:
        figures["Score"] = f"{attempt['score']:.6g}"
    if tokens := attempt["tokens"]:
        figures["Next tokens"] = (
            f"{tokens['same']} as the reference's, {tokens['near_ties']} near ties, "
            f"{tokens['other']} others"
        )
    if attempt["conversion"]:
        figures["Converted first"] = attempt["conversion"]
    if attempt["layers"]:
        layers = [f"{layer['ms']:,.3f} ms in {layer['name']}" for layer in attempt["layers"]]
        figures["Layers"] = ", ".join(layers)
    for kind in COUNTED:
        if attempt[kind]:
            counts = [f"{name} × {number}" for name, number in sorted(attempt[kind].items())]
            figures[kind.capitalize()] = ", ".join(counts)
    return figures


def imprecision_of(result: Result) -> str | None:
    """Return a sentence on `result`, if its outputs pass and are further off than rounding."""
    for failure in failures_in(result):
        if failure.kind == PRECISION:
            return failure.message
    return None


def fault_title(fault: Fault) -> str:
    where = f"after {fault['pass_name']}" if fault["pass_name"] else f"at {fault['stage']}"
    title = f"The {fault['checker']} check failed {where}"
    if fault["usual"]:
        title += " (as for a known-good model on this build)"
    return title


def not_static(result: Result) -> str:
    """List the types that the job's IR leaves unknown, a line for each."""
    return "\n".join(lines_on(left_unknown(result)))


def run_to_open(runs: Sequence[PassRun], result: Result, name: str | None = None) -> PassRun | None:
    """Find the run to look at first: the one that `result` blames, or else a failed check's.

    A check that fails for healthy models too says nothing of a failure, so it counts only in a job
    that passes. With a `name`, the run of that pass whose check failed comes before all others.
    """
    checked = []
    for fault in result.faults:
        for run in runs:
            if run.name == fault["pass_name"] and run.verdict == "failed":
                checked.append(run)
    for run in checked:
        if name and short_name(run.name) == short_name(name):
            return run
    blamed = blamed_run(runs, result)
    if blamed is None and checked and result.outcome == Outcome.PASS:
        return checked[0]
    return blamed
