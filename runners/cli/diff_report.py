"""A diff, for the terminal and as JSON."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from rich.text import Text

from runners.cli.terminal import headline, indented, out
from zoo.analysis.diff import Diff, Group
from zoo.results import Result
from zoo.specs import abbreviate
from zoo.words import count, listing

# What sets a regression's models apart from those that pass.
Hints = Callable[[Group], list[str]]


def result_json(result: Result) -> dict[str, Any]:
    return {
        "model": result.model,
        "build": result.build,
        "pipeline": result.pipeline,
        "target": result.target,
        "outcome": result.outcome,
        "stage": result.stage,
        "pass": result.pass_name,
        "message": result.message,
        "inherited_from": result.inherited_from,
    }


def diff_json(old: str, new: str, diff: Diff, hints: Hints) -> dict[str, Any]:
    return {
        "old": old,
        "new": new,
        "paired": diff.paired,
        "regressions": [_group_json(each) | {"hints": hints(each)} for each in diff.regressions],
        "fixes": list(map(_group_json, diff.fixes)),
        "changed": list(map(_group_json, diff.changed)),
        "flaky": list(map(result_json, diff.flaky)),
        "untested": list(map(result_json, diff.untested)),
        "unpaired": list(map(result_json, diff.unpaired)),
    }


def _group_json(group: Group) -> dict[str, Any]:
    return {
        "kind": group.first.kind,
        "models": group.models,
        "pass": group.first.pass_name,
        "message": group.first.message,
        "stage": group.first.signature.stage,
        "jobs": [
            {
                "model": change.new.model,
                "pipeline": change.new.pipeline,
                "target": change.new.target,
                "old": change.old.outcome,
                "new": change.new.outcome,
            }
            for change in group.changes
        ],
    }


def print_diff(old: str, new: str, diff: Diff, hints: Hints, most: int | None = None) -> None:
    """With `most`, only so many groups of each sort are listed."""
    tally = (
        f"{count(len(diff.regressions), 'regression')}, {count(len(diff.fixes), 'fix', 'fixes')}"
    )
    summary = f"{tally} in {count(diff.paired, 'job')}" if diff.paired else "no job to compare"
    summary += f"; {diff.still_failing:,} fail alike on both" * bool(diff.still_failing)
    out.print(Text.assemble((abbreviate(f"{old} → {new}: "), "bold"), summary))
    for title, style, groups in [
        ("Regression", "bold red", diff.regressions),
        ("Fix", "bold green", diff.fixes),
        ("Changed", "bold yellow", diff.changed),
    ]:
        for group in groups[:most]:
            out.print(Text.assemble((f"  {title}: ", style), headline(group.title)))
            out.print(indented(listing(group.models, 8)))
            if group.first.message:
                out.print(indented(headline(group.first.message)), style="dim")
            for hint in hints(group)[:1] if title == "Regression" else []:
                out.print(indented(f"In common: {hint}"))
        if most and len(groups) > most:
            out.print(f"  {title}: {len(groups) - most} more, which `zoowatch diff` lists")
    print_reasons("Flaky", diff.flaky)
    print_reasons("Untested", diff.untested)
    for build in (old, new):
        if alone := [result for result in diff.unpaired if result.build == build]:
            names = listing(sorted({result.model for result in alone}))
            out.print(
                f"  Unpaired: {count(len(alone), 'job')} on {abbreviate(build)} only: "
                f"{headline(names)}"
            )


def print_reasons(title: str, results: list[Result], most: int = 10) -> None:
    by_reason = defaultdict(list)
    for result in results:
        by_reason[headline(result.message, 400)].append(result)
    for reason, alike in list(by_reason.items())[:most]:
        out.print(f"  {title}: {headline(listing(sorted({result.model for result in alike})))}")
        out.print(indented(reason), style="dim")
    if len(by_reason) > most:
        out.print(f"  {title}: {len(by_reason) - most} more reasons, which --json lists")
