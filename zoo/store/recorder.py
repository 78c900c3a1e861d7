"""Records one command's work: spools it at once, and ingests it in the background."""

import base64
import contextlib
import socket
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any, Self

import duckdb

from zoowatch.zoo.jobs import Job
from zoowatch.zoo.models.formats import reference_id
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.ir import Blame
from zoowatch.zoo.records.results import now
from zoowatch.zoo.records.searches import Search
from zoowatch.zoo.records.timings import Timing
from zoowatch.zoo.store.coverage import put_inventory
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.packing import PackedAttempt, Recordable, encode, pack
from zoowatch.zoo.store.runs import HEARTBEAT
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.locks import presence
from zoowatch_probe.protocol import Inventory

# Between two ingestions: longer where they are slow, so that they take little from the jobs.
_SHORTEST_PAUSE = 1.0
_LONGEST_PAUSE = 5.0
_PAUSE_FACTOR = 25
_ROWS_IN_A_FILE = 2_000  # A file is read whole.


class Recorder:
    def __init__(self, store: Store, command: str, aside: bool = False) -> None:
        """Record a run of `command`.

        An `aside` looks into one job. It counts as a run only if that job has no result yet.
        """
        self.store = store
        self._aside = aside
        self.id = uuid.uuid4().hex
        self._run: dict[str, Any] = {
            "id": self.id,
            "command": command,
            "host": socket.gethostname(),
            "started_at": now(),
        }
        self._planned: set[str] = set()
        self._known: set[str] = set()
        self._machines: set[str] = set()
        self._inventories: set[str] = set()  # the ids of their builds
        self._rebuilt: set[str] = set()
        self._presence = contextlib.ExitStack()
        self._beating = threading.Lock()
        self._ingesting = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_ingesting, daemon=True)

    def __enter__(self) -> Self:
        self._presence.enter_context(presence(self.store.path))
        self._beat()
        self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._presence:
            self._finish(failure)

    def _finish(self, failure: object) -> None:
        self._stopping.set()
        self._thread.join()
        if failure is None:
            self._beat(finished_at=now())
            self.flush()
        else:  # What stays in the spool is ingested by the next command.
            with contextlib.suppress(UserError):
                if self._aside:  # Whatever went wrong after its job left no gap.
                    self._beat(finished_at=now())
                self.flush()

    def plan(self, jobs: Sequence[Job], builds: Iterable[Build]) -> None:
        """Record `jobs` before they run, so that an interrupted run is seen to have gaps."""
        self.add_builds(builds)
        self._put_in_parts("jobs", (_job_row(job) | {"run": self.id} for job in jobs))

    def expect(self, pending: Iterable[str], known: Iterable[str]) -> None:
        """Count these job keys towards the run's progress."""
        self._planned.update(pending)
        self._known.update(known)
        self._beat(planned=len(self._planned), known=len(self._known - self._planned))

    def note_rebuilt(self, keys: Iterable[str]) -> None:
        """Mark the later attempts of these jobs as run on a native build that was made again."""
        self._rebuilt.update(keys)

    def add_commits(self, parents: dict[str, str | None]) -> None:
        rows = [{"id": commit, "parent": parent} for commit, parent in parents.items()]
        self.store.put({"commits": rows})

    def add_builds(self, builds: Iterable[Build]) -> None:
        distinct = {(build.id, build.label): build for build in builds}
        rows = [vars(build) for build in distinct.values()]
        self.store.put({"builds": rows})

    def add_inventory(self, build: Build, inventory: Inventory) -> None:
        if build.id not in self._inventories:
            self._inventories.add(build.id)
            put_inventory(self.store, build, inventory)

    def add_models(self, models: Iterable[tuple[Model, list[str], list[str]]]) -> None:
        """Record `models`, each of which comes with its operators and its dtypes."""
        rows = (_model_row(model, operators, dtypes) for model, operators, dtypes in models)
        self._put_in_parts("models", rows)

    def add_attempts(self, attempts: Iterable[Recordable]) -> None:
        """Spool `attempts`, some thousands in each write.

        A job's adjacent attempts share a write, so that a kill cannot part them.
        """
        packed: list[PackedAttempt] = []
        for attempt in attempts:
            if len(packed) >= _ROWS_IN_A_FILE and attempt.job != packed[-1].job:
                self._spool_attempts(packed)
                packed = []
            packed.append(attempt if isinstance(attempt, PackedAttempt) else pack(attempt))
        if packed:
            self._spool_attempts(packed)

    def _spool_attempts(self, packed: list[PackedAttempt]) -> None:
        new_machines = {}
        for attempt in packed:
            if attempt.machine and attempt.machine.id not in self._machines:
                new_machines[attempt.machine.id] = attempt.machine
        # Each row is JSON already, so the run's id takes the place of its opening brace.
        opening = b'{"run":"%s",' % self.id.encode()
        rows = []
        for attempt in packed:
            mark = b'"rebuilt":true,' if attempt.job in self._rebuilt else b""
            rows.append(opening + mark + attempt.row[1:])
        record = {
            "attempts": rows,
            "machines": [encode(asdict(new) | {"id": key}) for key, new in new_machines.items()],
        }
        self.store.put(record, [attempt.passes for attempt in packed])
        self._machines.update(new_machines)

    def add_search(self, search: Search) -> None:
        self.store.put({"searches": [asdict(search) | {"run": self.id}]})

    def add_timing(self, timing: Timing) -> None:
        self.store.put({"timings": [vars(timing) | {"run": self.id}]})

    def add_blame(self, blame: Blame) -> None:
        self.store.put({"blames": [vars(blame)]})

    def add_bundle(
        self, job: str, kind: str, title: str, content: bytes | None, regression: str | None
    ) -> None:
        """Store a bundle. It replaces that of its `regression`, or else of that job and kind."""
        row = {
            "id": regression or f"{job}-{kind}",
            "regression": regression,
            "kind": kind,
            "job": job,
            "title": title,
            "packed": base64.b64encode(content).decode() if content else None,
            "made_at": now(),
        }
        self.store.put({"bundles": [row]})

    def add_round(self, watched: Round) -> None:
        self.store.put({"rounds": [vars(watched) | {"run": self.id}]})

    def flush(self) -> None:
        try:
            with self._ingesting:  # Else the store's lock would speak of another command.
                self.store.ingest()
        except duckdb.OperationalError as error:
            raise UserError(
                f"Cannot write to {self.store.path}: {error}\nFinished results are safe in "
                f"{self.store.spool.folder}. Once the store can be written to, the next command "
                "stores them."
            ) from error

    def _put_in_parts(self, table: str, rows: Iterator[dict[str, Any]]) -> None:
        while part := list(islice(rows, _ROWS_IN_A_FILE)):
            # Encoding them as one list, less its brackets, is quicker than one by one.
            self.store.put({table: [encode(part)[1:-1]]})

    def _beat(self, **news: int) -> None:
        """Store `news` of this run, and the time. A run that stays silent is taken for killed."""
        with self._beating:
            self._run |= news | {"seen_at": now()}
            if self._planned or not self._aside:
                self.store.put({"runs": [self._run]})

    def _keep_ingesting(self) -> None:
        pause = _SHORTEST_PAUSE
        while not self._stopping.wait(pause):
            began = time.monotonic()
            # Jobs go on meanwhile. If the trouble lasts, the last flush reports it.
            with contextlib.suppress(UserError):
                if abs(now() - self._run["seen_at"]) > HEARTBEAT.total_seconds() * 1e6:
                    self._beat()
                self.flush()
            pause = _PAUSE_FACTOR * (time.monotonic() - began)
            pause = min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)


def _model_row(model: Model, operators: list[str], dtypes: list[str]) -> dict[str, Any]:
    return {
        "id": model.id,
        "reference": reference_id(model.format),
        "size": model.size,
        "operators": operators,
        "dtypes": dtypes,
    }


def _job_row(job: Job) -> dict[str, Any]:
    return {
        "key": job.key,
        "pairing": job.pairing,
        "identity": job.identity,
        "series": job.series,
        "timeout": job.timeout,
        "memory": job.memory,
        "path": job.model.location,
        "listed_from": job.model.listed_from,
        "shares": job.shares,
        "backend": job.backend,
        "code_path": job.code_path,
        "model": job.model.name,
        "origin": job.model.origin,
        "model_id": job.model.id,
        "frontend": job.model.format,
        "suite": job.model.suite,
        "tags": job.model.settings.tags,
        "network": job.model.settings.network,
        "build": job.build.label,
        "build_id": job.build.id,
        "pipeline": job.pipeline.name,
        "target": job.target,
    }
