"""What a comparison says of times and memory, beside the slowdowns that are confirmed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from zoowatch.zoo.analysis.latency.screening import Pairs, Screening, sweep_values, worth_asking
from zoowatch.zoo.analysis.latency.slowdowns import effect, loaded_note, slight
from zoowatch.zoo.analysis.targets import for_targets
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.timings import Timing, sizes
from zoowatch.zoo.support.words import count


@dataclass(frozen=True)
class Unconfirmed:
    kind: str
    models: list[str]  # none for the whole zoo
    pass_name: str | None
    ratio: float
    old_value: float  # in ms or MiB; of several jobs, the median
    new_value: float  # that times the ratio
    for_targets: str = field(default="", repr=False)  # a phrase, unless they go without saying

    def __str__(self) -> str:
        who = self.pass_name or ", ".join(self.models) or "the typical model"
        figures = sizes(self.kind, self.old_value, self.new_value)
        return f"{self.kind} of {who}{self.for_targets} ({self.ratio:.2f}×, {figures})"


def unconfirmed(
    screening: Screening,
    samples: Pairs,
    timings: Sequence[Timing],
    results: Mapping[str, Result],
    threshold: float,
) -> list[Unconfirmed]:
    """List the suspects of `screening` that no timing has settled. `results` go by pairing."""
    among = {result.target for result in results.values()}
    measured = {timing.question: timing for timing in timings}
    broad = {timing.kind for timing in timings if timing.is_broad and timing.status == "slower"}
    left = []
    for suspect in worth_asking(screening.suspects, broad):
        timing = measured.get(suspect.question)
        if timing is None and suspect.ratio >= 1 + threshold:
            ratio = suspect.ratio
            old_value, new_value = sweep_values(suspect, samples)
        elif timing and timing.status == "unsure" and timing.high >= 1 + threshold:
            ratio = timing.ratio
            old_value, new_value = timing.old_value, timing.new_value
        else:
            continue
        affected = [] if suspect.is_broad else [results[key] for key in suspect.affected]
        names = sorted({result.model for result in affected})
        targets = for_targets({result.target for result in affected}, among)
        left.append(
            Unconfirmed(
                suspect.kind, names, suspect.pass_name, ratio, old_value, new_value, targets
            )
        )
    return left


def slight_notes(timings: Sequence[Timing], results: Mapping[str, Result]) -> list[str]:
    """Tell of each confirmed slowdown that is too small to count. `results` go by pairing."""
    notes = []
    for timing in slight(timings):
        who = results[timing.affected[0]].model
        if timing.pass_name:
            who = f"{timing.pass_name}, in {who},"
        figures = sizes(timing.kind, timing.old_value, timing.new_value)
        notes.append(f"{who} takes longer to compile, but too little to count: {figures}.")
    return notes


def timing_notes(screening: Screening, timings: Sequence[Timing]) -> list[str]:
    """Say what "no slowdown" means here: how small a change could have been detected."""
    notes = []
    if note := loaded_note(timings):
        notes.append(note)
    cleared = []
    for timing in timings:
        if timing.status == "same" and timing.is_broad:
            notes.append(_about_the_typical_model(timing, screening))
        elif timing.status == "same":
            cleared.append(timing)
    if cleared:
        least = max(timing.detectable for timing in cleared) - 1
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


def _about_the_typical_model(timing: Timing, screening: Screening) -> str:
    proviso = ", without the loaded compiler," if timing.loaded_growth else ""
    return (
        f"The typical model's {timing.kind}{proviso} is {effect(timing)} that of the old build. "
        f"zoowatch could have detected a rise of {timing.detectable - 1:.0%} in the typical "
        f"model, or of {screening.visible[timing.kind] - 1:.0%} in a single model."
    )
