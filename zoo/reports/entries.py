"""A regression, with all that is looked up to tell a reader of it."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlencode

from zoowatch.zoo.analysis.regressions.headlines import headline
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.triage.decisions import Triage, triage_of
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import Comparison
from zoowatch.zoo.records.results import Case
from zoowatch.zoo.reports import commands
from zoowatch.zoo.reports.commands import Arguments
from zoowatch.zoo.store.bundles import StoredBundle, bundle_folder


@dataclass(frozen=True)
class Entry:
    regression: Regression
    hints: list[str]
    triage: Triage | None
    bundles: list[StoredBundle]
    bundle_path: str | None  # of the folder that `watch` wrote, while it is there
    page: str | None  # on the dashboard
    reproduce: Arguments | None
    bisect: Arguments | None  # while no search has settled its onset
    bisect_fix: Arguments | None
    blame: Arguments | None
    ack: Arguments | None
    news: Collection[Case] | None = None  # the jobs that this report tells of; by default all
    among: Collection[str] = ()  # the targets of all jobs in the report

    @property
    def title(self) -> str:
        return headline(self.regression, self.among)

    @property
    def has_bundle(self) -> bool:
        return any(bundle.kept for bundle in self.bundles)

    @property
    def links(self) -> list[str]:
        """The web addresses of its culprit, its fixes and its page."""
        links = []
        for transition in self.regression.transitions:
            if transition.finding:
                links.append(transition.finding.link)
        links.append(self.page)
        return [link for link in links if link and link.startswith("http")]


def entry_for(history: History, regression: Regression, folder: Path | None) -> Entry:
    """Look `regression` up in `history`. Its commands work from `folder`.

    Without one they work from anywhere, once the caller has added --config and --store.
    """
    return _entry(history, regression, folder, triage_of(history.known, regression))


def entry_in(comparison: Comparison, regression: Regression) -> Entry:
    """Like `entry_for`, and say if a broad [known] entry covers it for the first time there."""
    history = comparison.history
    entry = _entry(history, regression, history.config.folder, comparison.triage_of(regression))
    return replace(entry, among=comparison.diff.targets)


def _entry(
    history: History, regression: Regression, folder: Path | None, triage: Triage | None
) -> Entry:
    page = None
    if root := history.config.watch.dashboard:
        page = f"{root.rstrip('/')}/regression?{urlencode({'id': regression.id})}"

    def from_folder(arguments: Arguments | None, has_id: bool = True) -> Arguments | None:
        if arguments and folder:
            return arguments + commands.flags_from(folder, history, with_store=has_id)
        return arguments

    bundles = history.bundles(regression)
    return Entry(
        regression=regression,
        hints=history.hints_for(regression) if regression.onset else [],
        triage=triage,
        bundles=bundles,
        bundle_path=_bundle_path(history, bundles, folder),
        page=page,
        reproduce=from_folder(commands.reproduce(history, regression, folder), has_id=False),
        bisect=from_folder(commands.bisect(history, regression)),
        bisect_fix=from_folder(commands.bisect(history, regression, fix=True)),
        blame=from_folder(commands.blame(history, regression)),
        ack=from_folder(commands.ack(history, regression, triage)),
    )


def _bundle_path(history: History, bundles: list[StoredBundle], folder: Path | None) -> str | None:
    """Return where a regression's bundle lies: from `folder`, if it is below that."""
    for bundle in bundles:
        if not bundle.regression:
            continue
        path = bundle_folder(history.store, bundle.regression).absolute()
        if path.is_dir():
            return str(path.relative_to(folder) if folder and path.is_relative_to(folder) else path)
    return None


def command_text(arguments: Arguments | None) -> str | None:
    return shlex.join(["zoowatch", *arguments]) if arguments else None
