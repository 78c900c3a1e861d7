"""Decides when a line of a report names its target."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from zoowatch.zoo.records.manifests import built_in_manifests
from zoowatch.zoo.records.results import Result


def for_targets(targets: Collection[str], among: Collection[str] = ()) -> str:
    """Return a phrase such as " for cuda", or "" if `targets` go without saying.

    Only compilers' default targets do, and only if the report has no other `among` its jobs.
    """
    defaults = {manifest.targets[0] for manifest in built_in_manifests().values()}
    if not targets or defaults.issuperset([*targets, *among]):
        return ""
    return f" for {', '.join(sorted(targets))}"


def by_target(results: Iterable[Result], among: Collection[str]) -> dict[str, list[Result]]:
    """Group `results` under the phrase of `for_targets`."""
    groups = defaultdict(list)
    for result in results:
        groups[for_targets([result.target], among)].append(result)
    return dict(groups)
