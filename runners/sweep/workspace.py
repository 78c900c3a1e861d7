"""What every command that runs jobs sets up."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from runners.builds.catalog import Catalog
from runners.sweep.plan import JobSelection, Plan, make_plan
from runners.sweep.reporter import Reporter
from runners.sweep.sweeper import Machines, Sweeper
from zoo.config import Config, LatencySettings
from zoo.errors import UserError
from zoo.models.removals import changes_to_the_zoo
from zoo.specs import Spec
from zoo.store.database import Store
from zoo.store.names import note_removals, stored_names
from zoo.store.recorder import Recorder


def _is_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@dataclass
class Workspace:
    config: Config
    store_path: Path
    reporter: Reporter
    cpus: int | None = None
    address: str | None = None
    retry: bool = False  # whether commits that are remembered not to build get another try
    confirm: bool | None = None  # None: as the config says

    @property
    def latency(self) -> LatencySettings | None:
        """None where suspected slowdowns are not to be timed."""
        settings = self.config.latency
        return settings if (settings.confirm if self.confirm is None else self.confirm) else None

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.config, self.reporter.say, self.retry)

    @cached_property
    def store(self) -> Store:
        if _is_ray_job() and "runtime_resources" in self.store_path.resolve().parts:
            raise UserError(
                "A Ray job's working folder is deleted when it ends, and the results would go with "
                "it. Name a lasting place on the head node with --store."
            )
        return Store.create(self.store_path)

    def plan(self, wanted: JobSelection, specs: Sequence[Spec]) -> Plan:
        names = stored_names(self.store)
        files = {each.name: each.path for each in names if each.path and not each.removed}
        plan = make_plan(wanted, specs, self.catalog, self.config, self.reporter, files)
        note_removals(self.store, changes_to_the_zoo(names, plan.selection, self.config))
        return plan

    @contextmanager
    def sweeping(self, reporter: Reporter | None = None, aside: bool = False) -> Iterator[Sweeper]:
        """One run in the store, with one Ray."""
        address = self.address or (os.environ.get("RAY_ADDRESS", "auto") if _is_ray_job() else None)
        machines = Machines(self.config.cache.limit, self.config.cluster, self.cpus, address)
        with (
            Recorder(self.store, shlex.join(sys.argv[1:]), aside) as recorder,
            Sweeper(recorder, reporter or self.reporter, machines) as sweeper,
        ):
            yield sweeper
