"""The table of language models that `run` and `diff` print."""

from collections import defaultdict
from collections.abc import Sequence

from rich.padding import Padding

from zoowatch.runners.cli.terminal import headline, out, table
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.records.tokens import TokenCounts
from zoowatch_probe.facts import Phase

_FIGURES = ("same token", "near ties", "first token ms", "later token ms")


def print_tokens(jobs: Sequence[TokenCounts]) -> None:
    """Print a row for each model on each build, with its first call and its decoding together."""
    if not jobs:
        return
    has_pipelines = len({job.pipeline for job in jobs}) > 1
    has_targets = len({job.target for job in jobs}) > 1
    by_row = defaultdict(list)
    for job in sorted(jobs, key=lambda job: (_name(job), job.pipeline, job.target)):
        words = [_name(job)]
        if has_pipelines:
            words.append(job.pipeline)
        if has_targets:
            words.append(job.target)
        by_row[", ".join(words), job.build].append(job)

    rows = table("model", "build", *_FIGURES, numeric=_FIGURES)
    for (name, build), phases in by_row.items():
        same = sum(job.same for job in phases)
        near_ties = sum(job.near_ties for job in phases)
        total = same + near_ties + sum(job.other for job in phases)
        times = {job.phase: f"{job.ms:,.1f}" for job in phases if job.ms is not None}
        rows.add_row(
            headline(name, 60),
            headline(abbreviate(build)),
            f"{same} of {total}",
            str(near_ties),
            times.get(Phase.PREFILL, ""),
            times.get(Phase.DECODE, ""),
        )
    out.print("\nLanguage models, against the reference's next tokens:", style="bold")
    out.print(Padding(rows, (0, 0, 0, 2), expand=False))


def _name(job: TokenCounts) -> str:
    return job.model.removesuffix(f"@{Phase.DECODE}")
