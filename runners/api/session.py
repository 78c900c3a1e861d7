"""zoowatch from Python. A method imports its own work, so that a look at the store starts soon."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, Self

from zoowatch.runners.api import reading
from zoowatch.runners.builds.git.submodules import open_repository
from zoowatch.runners.host.environment import hide_variables, restored_environment
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.reporter import LogReporter, Reporter
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.config import load_config, parsed, store_path
from zoowatch.zoo.reports.acknowledgements import AckResult
from zoowatch.zoo.reports.code_coverage import CodeCoverageResult
from zoowatch.zoo.reports.coverage import CoverageResult
from zoowatch.zoo.reports.diff_results import BisectResult, DiffResult
from zoowatch.zoo.reports.report_results import ReportResult
from zoowatch.zoo.reports.results import ReduceResult, RunResult
from zoowatch.zoo.reports.scoreboard import ScoreboardResult
from zoowatch.zoo.store.queries import user_query
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.cache import one_command
from zoowatch.zoo.support.paths import local_path

Place = str | os.PathLike[str]
Names = Place | Sequence[Place] | None

# A process has one environment, and Ray allows it one connection.
_ONE_AT_A_TIME = threading.RLock()


def _listed(names: Names) -> list[str]:
    if isinstance(names, str | os.PathLike):
        return [os.fspath(names)]
    return [os.fspath(name) for name in names or ()]


def _selection(models: Names, pipelines: Names, targets: Names, tags: Names) -> JobSelection:
    return JobSelection(_listed(models), _listed(pipelines), _listed(targets), _listed(tags))


def _option(name: str, kind: str, given: object, variable: str) -> Any:
    """Parse the value `given` for an option, or else that of the environment's `variable`."""
    if given is None:
        given = os.getenv(variable)
        if not given:
            return None
    return parsed(name, kind, given)


class Session:
    """A config and a store. Each method does what the command of its name does.

    A result's attributes are the keys of that command's JSON, with `exit_status` and `problems`.
    Bad input raises `UserError`, and trouble that leaves no result raises `Untestable`. Progress
    goes to the logger "zoowatch", and nothing is printed.

    A call starts Ray only if it has jobs to run, and stops it before it returns. It leaves
    os.environ as it found it. Calls from several threads take turns.

        with zoowatch.Session() as session:
            search = session.bisect(good="acme@git:v1", bad="acme@git:main")
            print(search.culprits[0].pr)
    """

    def __init__(
        self,
        config: Place | None = None,
        store: Place | None = None,
        *,
        jobs: int | None = None,
        address: str | None = None,
        confirm: bool | None = None,
        reporter: Reporter | None = None,
    ) -> None:
        """The arguments are the options of those names. `reporter` is not public."""
        self.config = load_config(Path(config) if config else None)
        self.store_path = store_path(self.config, Path(store) if store else None)
        self._jobs: int | None = _option("jobs", "count", jobs, "ZOOWATCH_JOBS")
        self._confirm: bool | None = _option("confirm", "truth", confirm, "ZOOWATCH_CONFIRM")
        self._address = address
        self._reporter = reporter or LogReporter()
        self._environment: dict[str, str] = {}  # as a call found it, with the secrets

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Each call has already ended the processes that it started."""

    def run(
        self,
        models: Names = None,
        builds: Names = None,
        *,
        pipelines: Names = None,
        targets: Names = None,
        tags: Names = None,
        rerun: bool = False,
        every: int = 1,
        inherit: bool = False,
    ) -> RunResult:
        """Compile, run and check models on builds. Jobs already known are not run again."""
        from zoowatch.runners.api import running

        with self.workspace(rerun) as workspace:
            step = parsed("every", "count", every)
            wanted = _selection(models, pipelines, targets, tags)
            return running.run(workspace, wanted, _listed(builds), step, inherit)

    def diff(
        self,
        old: str,
        new: str,
        *,
        merge_base: bool = False,
        suite: str | None = None,
        model: str | None = None,
        pipeline: str | None = None,
        target: str | None = None,
    ) -> DiffResult:
        """List the regressions and fixes between two builds that have been run."""
        with self.workspace() as workspace:
            scope = Scope(suite=suite, pipeline=pipeline, target=target, model=model)
            return reading.diff(workspace, old, new, merge_base, scope)

    def report(self, old: str | None = None, new: str | None = None) -> ReportResult:
        """Report what changed between two builds that have been run, or else in the last round."""
        with self.workspace() as workspace:
            return reading.report(workspace, old, new)

    def ack(
        self,
        regression: str,
        *,
        reason: str,
        owner: str | None = None,
        until: date | str | None = None,
        link: str | None = None,
        accept: bool = False,
    ) -> AckResult:
        """Excuse one regression, named by its `id`; or with `accept`, an intended change.

        session.ack(diff.regressions[0].id, reason="Fix under review", until="2027-01-31")
        """
        from zoowatch.runners.api.triage import acknowledge

        return acknowledge(
            self.store_path,
            self.config,
            regression,
            reason=reason,
            owner=owner,
            until=until,
            link=link,
            accept=accept,
        )

    def withdraw(self, regression: str) -> AckResult:
        """Let an acknowledged regression count again. Name it, or its acknowledgement."""
        from zoowatch.runners.api.triage import withdraw

        return withdraw(self.store_path, self.config, regression)

    def acks(self) -> AckResult:
        """List all acknowledgements that were not withdrawn, the latest first."""
        from zoowatch.runners.api.triage import listed

        with self.workspace() as workspace:
            return listed(workspace.existing_store, self.config)

    def coverage(
        self,
        build: str,
        *,
        suite: str | None = None,
        pipeline: str | None = None,
        target: str | None = None,
    ) -> CoverageResult:
        """List the operators and passes of a build that its stored results do not test."""
        from zoowatch.runners.api.coverage import coverage

        with self.workspace() as workspace:
            return coverage(workspace, build, Scope(suite=suite, pipeline=pipeline, target=target))

    def code_coverage(
        self,
        models: Names = None,
        *,
        build: str,
        pipeline: str | None = None,
        target: str | None = None,
        by_model: bool = False,
    ) -> CodeCoverageResult:
        """List the lines of a build's Python frontends and lowering that the models never run."""
        from zoowatch.runners.api.code_coverage import code_coverage

        with self.workspace() as workspace:
            wanted = _selection(models, pipeline, target, tags=None)
            return code_coverage(workspace, wanted, build, by_model)

    def scoreboard(
        self,
        builds: Names = None,
        *,
        models: Names = None,
        pipelines: Names = None,
        targets: Names = None,
        tags: Names = None,
        threads: int = 1,
        rounds: int = 3,
    ) -> ScoreboardResult:
        """Measure which builds, of any compilers, run the models, and how fast."""
        from zoowatch.runners.api.scoreboard import scoreboard

        threads = parsed("threads", "count", threads)
        rounds = parsed("rounds", "count", rounds)
        with self.workspace() as workspace:
            wanted = _selection(models, pipelines, targets, tags)
            return scoreboard(workspace, wanted, _listed(builds), threads, rounds)

    def sql(self, query: str) -> list[dict[str, Any]]:
        """Return the rows of one SELECT. A column whose name is taken gets a number."""
        with self.workspace() as workspace:
            columns, rows = user_query(workspace.existing_store, query)
        names = []
        taken: Counter[str] = Counter()
        for column in columns:
            names.append(f"{column}_{taken[column]}" if taken[column] else column)
            taken[column] += 1
        return [dict(zip(names, row, strict=True)) for row in rows]

    def gate(
        self,
        models: Names = None,
        *,
        base: str | None = None,
        head: str | None = None,
        pipelines: Names = None,
        targets: Names = None,
        tags: Names = None,
        pr: int | None = None,
        github: str | None = None,
    ) -> ReportResult:
        """Check a change against its merge base. What is left open is as in [watch]."""
        from zoowatch.runners.api import checking
        from zoowatch.runners.watch.github.pulls import github_for

        number = None if pr is None else parsed("--pr", "count", pr)
        with self.workspace() as workspace:
            site = github_for(self.config.github, self._environment, github, number)
            wanted = _selection(models, pipelines, targets, tags)
            return checking.gate(workspace, wanted, base, head, site, number)

    def watch(
        self,
        models: Names = None,
        *,
        follow: str | None = None,
        since: str | None = None,
        budget: float | str | None = None,
        explore: float | str | None = None,
        reduce: bool = False,
        pipelines: Names = None,
        targets: Names = None,
        tags: Names = None,
        github: str | None = None,
        publish: Callable[[ReportResult], object] = lambda _: None,
    ) -> ReportResult:
        """Run one round. Its regressions count as reported once `publish` has returned."""
        from zoowatch.runners.api import checking
        from zoowatch.runners.watch.github.pulls import github_for

        with self.workspace() as workspace:
            site = github_for(self.config.github, self._environment, github)
            wanted = _selection(models, pipelines, targets, tags)
            watcher = checking.watcher_for(workspace, wanted, follow, budget, reduce, explore)
            return checking.watch_once(watcher, since, publish, self._environment, site)

    def bisect(
        self,
        models: Names = None,
        *,
        good: str | None = None,
        bad: str | None = None,
        fix: bool = False,
        pattern: str | None = None,
        pipelines: Names = None,
        targets: Names = None,
        tags: Names = None,
        rerun: bool = False,
    ) -> BisectResult:
        """Find the commit and the PR behind every regression, or with `fix` every fix.

        session.bisect(diff.regressions[0].id) searches for just that one, between its own ends.
        """
        from zoowatch.runners.api import running

        with self.workspace(rerun) as workspace:
            wanted = _selection(models, pipelines, targets, tags)
            if pattern is not None:
                wanted = replace(wanted, pattern=parsed("--pattern", "pattern", pattern))
            return running.bisect(workspace, wanted, good, bad, fix)

    def reduce(
        self,
        model: Place,
        *,
        bad: str | None = None,
        out: Place | None = None,
        good: str | None = None,
        pipeline: str | None = None,
        target: str | None = None,
        budget: float | str = "10m",
    ) -> ReduceResult:
        """Shrink a failing model and its pipeline, and write a bug report into the folder `out`."""
        from zoowatch.runners.api.inspecting import reduced

        folder = local_path(Path(out)) if out else None
        seconds = parsed("--budget", "time", budget)
        with self.workspace() as workspace:
            named = os.fspath(model)
            return reduced(workspace, named, bad, good, pipeline, target, folder, seconds)

    @contextmanager
    def workspace(self, rerun: bool = False) -> Iterator[Workspace]:
        """Open a workspace for one call. It is not public: commands with no method here use it."""
        with _ONE_AT_A_TIME, restored_environment(), one_command():
            self._environment = dict(os.environ)
            hide_variables(self.config.secret_variables, self._secrets_in_files())
            open_repository.cache_clear()  # Else a URL's branches would be fetched only once.
            workspace = Workspace(
                self.config,
                self.store_path,
                self._reporter,
                self._jobs,
                self._address,
                rerun,
                self._confirm,
            )
            with closing(workspace):
                yield workspace

    def _secrets_in_files(self) -> list[str]:
        """Read the secrets that files hold. The command that needs one reports a read error."""
        if self.config.github:
            with suppress(OSError):
                return [self.config.github.read_token_file()]
        return []
