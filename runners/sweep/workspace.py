"""Sets up what every command that runs jobs needs: the store, the builds and Ray."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.resolved import PlannedBuild, ResolvedBuild
from zoowatch.runners.cluster.opening import stream_for
from zoowatch.runners.cluster.stream import TaskStream
from zoowatch.runners.sweep.executor import Executor
from zoowatch.runners.sweep.inheritance import Inheritance
from zoowatch.runners.sweep.plan import JobSelection, Plan, make_plan
from zoowatch.runners.sweep.pytest_listing import Lister
from zoowatch.runners.sweep.reporter import BriefReporter, Reporter
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.zoo.config import Config, LatencySettings
from zoowatch.zoo.models.file_names import as_text
from zoowatch.zoo.models.removals import changes_to_the_zoo
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.specs import Spec, parse_single, plain_name
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.exchange import path_to_read
from zoowatch.zoo.store.names import note_removals, stored_names
from zoowatch.zoo.store.recorder import Recorder
from zoowatch.zoo.support.errors import UserError


def _is_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@dataclass
class Workspace:
    config: Config
    store_path: Path
    reporter: Reporter
    cpus: int | None = None
    address: str | None = None
    rerun: bool = False  # whether known jobs run again, and commits are built anew
    confirm: bool | None = None  # None: as the config says
    _executor: Executor | None = None

    @property
    def latency(self) -> LatencySettings | None:
        """The settings for timing suspected slowdowns, or None if those are not to be timed."""
        confirm = self.confirm
        if confirm is None:
            confirm = self.config.latency.confirm
        return self.config.latency if confirm else None

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.config, self.reporter.say, self.rerun)

    @cached_property
    def store(self) -> Store:
        if _is_ray_job() and "runtime_resources" in self.store_path.resolve().parts:
            raise UserError(
                "A Ray job's working folder is deleted when it ends, and the results would go with "
                "it. Name a lasting place on the head node with --store."
            )
        return Store.create(self.store_path)

    @cached_property
    def existing_store(self) -> Store:
        return Store.open(self.path_to_read)

    @property
    def path_to_read(self) -> Path:
        """The store's file. For an export or an old read-only store, that is a view of it."""
        return path_to_read(self.store_path)

    @cached_property
    def tasks(self) -> TaskStream:
        """The stream of tasks. Whoever makes a workspace ends its Ray with `close`."""
        address = self.address or None
        if not address and _is_ray_job():
            address = os.environ.get("RAY_ADDRESS", "auto")
        return stream_for(self.config, self.cpus, address, self.reporter.say)

    def close(self) -> None:
        if "tasks" in vars(self):
            self.tasks.close()

    def stored_build(self, text: str) -> Build:
        """Finds the stored build that the SPEC `text` names.

        The repository is asked only for a name such as HEAD, as stored commits outlive it.
        """
        spec = parse_single(text)
        if spec.kind == "git" and not re.fullmatch(r"[0-9a-f]{7,}", spec.revision):
            repository = self.catalog.commits(plain_name(spec.compiler)).repository
            spec = replace(spec, revision=repository.resolve(spec.revision))
        return queries.find_build(self.existing_store, str(spec))

    def stored_files(self) -> dict[str, str]:
        """Returns the file that each model's name meant last."""
        files = {}
        for stored in stored_names(self.store):
            if stored.path and not stored.removed:
                files[stored.name] = stored.path
        return files

    @property
    def lister(self) -> Lister:
        return Lister(self.store, self.prepared, self.reporter.say, self.rerun)

    def plan(
        self,
        wanted: JobSelection,
        specs: Sequence[Spec],
        base: ResolvedBuild | None = None,
        inherit: bool = False,
    ) -> Plan:
        """Plans the `wanted` jobs on `specs`, and stores which models have left the zoo.

        `base` is the build with which they are to be compared, if it is not among them. To
        `inherit` an earlier commit's results, a commit must keep that one's native build.
        """
        plan = make_plan(
            wanted,
            specs,
            catalog=self.catalog,
            config=self.config,
            reporter=self.reporter,
            tasks=self.tasks,
            stored=self.stored_files(),
            lister=self.lister,
            base=base,
            renewed=list if inherit else self.anew_if_untested,
        )
        changes = changes_to_the_zoo(stored_names(self.store), plan.selection, self.config)
        note_removals(self.store, changes)
        return plan

    def anew_if_untested(self, builds: Sequence[ResolvedBuild]) -> list[ResolvedBuild]:
        """Returns `builds`, where a commit without a result gets only what this command builds.

        Nobody can see all of a toolchain, so an earlier command may have had another.
        """
        if not any(isinstance(resolved, PlannedBuild) for resolved in builds):
            return list(builds)
        tested = queries.tested_builds(self.store)
        renewed: list[ResolvedBuild] = []
        for resolved in builds:
            if isinstance(resolved, PlannedBuild) and resolved.build.id not in tested:
                resolved = resolved.anew()
            renewed.append(resolved)
        return renewed

    def prepared(self, builds: Sequence[ResolvedBuild]) -> Sequence[ResolvedBuild]:
        """Returns `builds` as usable or broken. Commits are built on the running Ray, if any."""
        if not any(isinstance(build, PlannedBuild) for build in builds):
            return builds
        if self._executor:
            return self._executor.prepare(builds)
        with self.sweeping(brief=True, aside=True) as sweeper:
            return sweeper.executor.prepare(builds)

    @contextmanager
    def sweeping(
        self, brief: bool = False, aside: bool = False, inherit: bool = False
    ) -> Iterator[Sweeper]:
        """Yields a sweeper for one run in the store, with one Ray.

        With `brief`, short sweeps show no progress. With `inherit`, a job whose model imports as
        on an earlier commit takes that one's result. `aside` is as for `Recorder`.
        """
        reporter = BriefReporter(self.reporter) if brief else self.reporter
        command = as_text(shlex.join(sys.argv[1:]))
        # The run ends first, as Ray takes seconds to stop, and the dashboard must know at once.
        with closing(self), Recorder(self.store, command, aside) as recorder:
            executor = Executor(self.config, recorder, reporter, self.tasks)
            inheritance = Inheritance(recorder, self.reporter.say, inherit)
            self._executor = executor
            try:
                yield Sweeper(self.store, recorder, executor, inheritance, reporter)
            finally:
                self._executor = None
