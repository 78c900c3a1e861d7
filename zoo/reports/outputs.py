"""What a comparison says of the outputs and tokens, for the terminal and the dashboard."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from zoowatch.zoo.analysis.targets import for_targets
from zoowatch.zoo.analysis.verdicts.movement import Movement
from zoowatch.zoo.history.comparison import Comparison
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.records.tokens import TokenCounts
from zoowatch.zoo.support.words import count
from zoowatch_probe.facts import Phase

MOVEMENT_FIGURES = ("moved by", "tolerance", "error before", "error now")
TOKEN_FIGURES = ("same token", "near ties", "first token ms", "later token ms")


class TokenRow(NamedTuple):
    model: str
    build: str
    figures: list[str]  # as in `TOKEN_FIGURES`


def identical_sentence(comparison: Comparison) -> str | None:
    if not comparison.identical:
        return None
    tested = len(comparison.diff.tested)
    sentence = f"Outputs are bit-identical in {comparison.identical:,} of {count(tested, 'job')}."
    if not comparison.moved and comparison.identical < tested:
        sentence += " The others have none to compare."
    return sentence


def moved_phrase(comparison: Comparison) -> str:
    jobs = {(movement.model, movement.pipeline, movement.target) for movement in comparison.moved}
    return f"Outputs moved in {len(jobs):,} of {count(len(comparison.diff.tested), 'job')}"


def movement_figures(movement: Movement) -> list[str]:
    """Write the `MOVEMENT_FIGURES` of one output."""
    distance = _figure(movement.moved)
    if not distance:
        distance = "not finite"
    elif not movement.exact:
        distance = f"≥ {distance}"
    others = (movement.tolerance, movement.old_error, movement.new_error)
    return [distance, *map(_figure, others)]


def _figure(size: float | None) -> str:
    return "" if size is None else f"{size:.2g}"


def token_rows(jobs: Sequence[TokenCounts], among: Collection[str] = ()) -> list[TokenRow]:
    """Make a row for each model on each build, with its first call and its decoding together."""
    has_pipelines = len({job.pipeline for job in jobs}) > 1
    among = {*among, *(job.target for job in jobs)}
    by_row = defaultdict(list)
    for job in sorted(jobs, key=lambda job: (_name(job), job.pipeline, job.target)):
        name = f"{_name(job)}, {job.pipeline}" if has_pipelines else _name(job)
        by_row[name + for_targets([job.target], among), job.build].append(job)

    rows = []
    for (name, build), phases in by_row.items():
        same = sum(job.same for job in phases)
        near_ties = sum(job.near_ties for job in phases)
        total = same + near_ties + sum(job.other for job in phases)
        times = {job.phase: f"{job.ms:,.1f}" for job in phases if job.ms is not None}
        figures = [f"{same} of {total}", str(near_ties)]
        figures += [times.get(Phase.PREFILL, ""), times.get(Phase.DECODE, "")]
        rows.append(TokenRow(name, abbreviate(build), figures))
    return rows


def _name(job: TokenCounts) -> str:
    return job.model.removesuffix(f"@{Phase.DECODE}")
