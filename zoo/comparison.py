"""All that the store says of two builds. `diff`, the reports and the dashboard read this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from zoowatch.zoo.analysis.diff import Diff, diff_results
from zoowatch.zoo.analysis.latency.screening import (
    Pairs,
    Screening,
    screen,
    sweep_values,
    worth_asking,
)
from zoowatch.zoo.analysis.latency.slowdowns import effect, loaded_note
from zoowatch.zoo.analysis.triage.known import Known, excuse, now_passing
from zoowatch.zoo.analysis.verdicts.movement import Movement, movements
from zoowatch.zoo.analysis.verdicts.pairing import latest
from zoowatch.zoo.analysis.verdicts.rules import is_tested
from zoowatch.zoo.config import Config
from zoowatch.zoo.history import History
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.timings import Timing, sizes
from zoowatch.zoo.store import latency, queries
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.outputs import differing_outputs
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.words import count


@dataclass(frozen=True)
class Unconfirmed:
    kind: str
    models: list[str]  # none for the whole zoo
    pass_name: str | None
    ratio: float
    old_value: float  # in ms or MiB; of several jobs, the median
    new_value: float  # that times the ratio

    def __str__(self) -> str:
        who = self.pass_name or ", ".join(self.models) or "the typical model"
        figures = sizes(self.kind, self.old_value, self.new_value)
        return f"{self.kind} of {who} ({self.ratio:.2f}×, {figures})"


@dataclass(frozen=True)
class Comparison:
    old: Build
    new: Build
    diff: Diff
    results: list[Result]  # on the new build
    suspects: list[Unconfirmed]
    timing_notes: list[str]
    now_passing: dict[str, list[str]]
    store: Store
    known: Known

    @cached_property
    def moved(self) -> list[Movement]:
        """Every output that is not the same to the bit, the furthest for its tolerance first."""
        differing = differing_outputs(self.store, self.diff.pairs)
        found = [each for summaries in differing for each in movements(*summaries)]
        return sorted(found, key=lambda each: -each.share)


def compare(
    store: Store,
    old: Build,
    new: Build,
    config: Config,
    scope: Scope | None = None,
    sides: tuple[list[Result], list[Result]] | None = None,
    doubts: Mapping[Case, str] | None = None,
) -> Comparison:
    """Compares all their stored results, unless `sides` gives those of the old and the new build.

    `doubts` has the jobs that the caller knows to have no verdict, each with the reason.
    """
    before, after = sides or (queries.results_of(store, [each], scope) for each in (old, new))
    timings = latency.timings_among(store, [old, new]) if old.id != new.id else []
    known = History(store, config=config).known
    diff = diff_results(before, after, timings, lambda change: excuse(known, change), doubts)
    # A build with no job at all has not named itself.
    diff.untested = [replace(each, build=each.build or new.label) for each in diff.untested]
    names = {result.pairing: result.model for result in after}
    samples = latency.first_samples(store, old, new, scope) if old.id != new.id else {}
    screening = screen({k: v for k, v in samples.items() if k in names}, config.latency.threshold)
    suspects = _unconfirmed(screening, samples, timings, names, 1 + config.latency.threshold)
    flagged = now_passing(known, latest(before), latest(after))
    notes = _notes(screening, timings) if samples else []
    results = [each for each in latest(after) if not each.removed or is_tested(each)]
    return Comparison(old, new, diff, results, suspects, notes, flagged, store, known)


def _unconfirmed(
    screening: Screening,
    samples: Pairs,
    timings: Sequence[Timing],
    names: dict[str, str],
    least: float,
) -> list[Unconfirmed]:
    ruled = {each.kind if each.is_broad else each.key: each for each in timings}
    broad = {each.kind for each in timings if each.is_broad and each.status == "slower"}
    found = []
    for each in worth_asking(screening.suspects, broad):
        timing = ruled.get(each.kind if each.is_broad else each.key)
        ratio = timing.ratio if timing else each.ratio
        if (timing.status == "unsure" and timing.high >= least) if timing else ratio >= least:
            models = [] if each.is_broad else sorted({names[key] for key in each.affected})
            values = (timing.old_value, timing.new_value) if timing else sweep_values(each, samples)
            found.append(Unconfirmed(each.kind, models, each.pass_name, ratio, *values))
    return found


def _notes(screening: Screening, timings: Sequence[Timing]) -> list[str]:
    """What "no slowdown" means here."""
    notes = [*filter(None, [loaded_note(timings)])]
    notes += [
        f"The typical model's {each.kind}"
        f"{', without the loaded compiler,' if each.loaded_growth else ''} is {effect(each)} "
        f"that of the old build. zoowatch could have detected a rise of {each.detectable - 1:.0%} "
        f"in the typical model, or of {screening.visible[each.kind] - 1:.0%} in a single model."
        for each in timings
        if each.is_broad and each.status == "same"
    ]
    if cleared := [each for each in timings if each.status == "same" and not each.is_broad]:
        least = max(each.detectable for each in cleared) - 1
        notes.append(
            f"{count(len(cleared), 'other measurement')} found no change, and could have detected "
            f"one of {least:.0%}."
        )
    if screening.other_hardware:
        notes.append(
            f"zoowatch did not compare the sweep's times of "
            f"{count(screening.other_hardware, 'job')}, because the two builds ran on different "
            "or unknown hardware."
        )
    return notes
