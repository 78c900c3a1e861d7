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
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.packing import PackedAttempt, Recordable, encode, pack
from zoowatch.zoo.store.runs import HEARTBEAT
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.errors import UserError

# Between two ingestions: longer where they are slow, so that they take little from the jobs.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 5.0
_PAUSE_FACTOR = 25
_ROWS_IN_A_FILE = 2_000  # A file is read whole.


class Recorder:
    def __init__(self, store: Store, command: str, aside: bool = False) -> None:
        """An `aside` looks into one job. It counts as a run only if that has no result yet."""
        self.store = store
        self._aside = aside
        self._id = uuid.uuid4().hex
        self._run: dict[str, Any] = {
            "id": self._id,
            "command": command,
            "host": socket.gethostname(),
            "started_at": now(),
        }
        self._planned: set[str] = set()
        self._known: set[str] = set()
        self._footprints: set[object] = set()
        self._beating, self._ingesting = threading.Lock(), threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_ingesting, daemon=True)

    def __enter__(self) -> Self:
        self._beat()
        self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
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
        """Jobs are recorded before they run, so that an interrupted run is seen to have gaps."""
        at = now()
        self.add_builds(builds)
        planned = {"run": self._id, "planned_at": at}
        self._put_in_parts("jobs", (_job_row(job) | planned for job in jobs))

    def expect(self, pending: Iterable[str], known: Iterable[str]) -> None:
        """Count these job keys towards the run's progress."""
        self._planned.update(pending)
        self._known.update(known)
        self._beat(planned=len(self._planned), known=len(self._known - self._planned))

    def add_commits(self, parents: dict[str, str | None]) -> None:
        self.store.put({"commits": [{"id": c, "parent": parent} for c, parent in parents.items()]})

    def add_builds(self, builds: Iterable[Build]) -> None:
        distinct = {(build.id, build.label): build for build in builds}
        self.store.put(
            {"builds": [vars(build) | {"used_at": now()} for build in distinct.values()]}
        )

    def add_models(self, models: Iterable[tuple[Model, list[str], list[str]]]) -> None:
        """Each with its operators and its dtypes."""
        rows = (
            {"id": m.id, "reference": reference_id(m.format), "size": m.size}
            | {"operators": operators, "dtypes": dtypes}
            for m, operators, dtypes in models
        )
        self._put_in_parts("models", rows)

    def add_attempts(self, attempts: Iterable[Recordable]) -> None:
        """One write for up to some thousands. A kill cannot part a job's adjacent attempts."""
        packed: list[PackedAttempt] = []
        for each in attempts:
            if len(packed) >= _ROWS_IN_A_FILE and each.job != packed[-1].job:
                self._spool_attempts(packed)
                packed = []
            packed.append(each if isinstance(each, PackedAttempt) else pack(each))
        self._spool_attempts(packed)

    def _spool_attempts(self, packed: list[PackedAttempt]) -> None:
        footprints = {
            key: row
            for each in packed
            for key, row in each.footprints.items()
            if key not in self._footprints
        }
        run = b'{"run":"%s",' % self._id.encode()
        if rows := [run + each.row[1:] for each in packed]:
            record = {"attempts": rows, "footprints": list(footprints.values())}
            self.store.put(record, [each.passes for each in packed])
            self._footprints.update(footprints)

    def add_search(self, search: Search) -> None:
        self.store.put({"searches": [asdict(search) | {"run": self._id}]})

    def add_timing(self, timing: Timing) -> None:
        self.store.put({"timings": [vars(timing) | {"run": self._id}]})

    def add_blame(self, blame: Blame) -> None:
        self.store.put({"blames": [vars(blame)]})

    def add_bundle(self, job: str, title: str, content: bytes | None) -> None:
        packed = content and base64.b64encode(content).decode()
        self.store.put(
            {"bundles": [{"job": job, "title": title, "packed": packed, "made_at": now()}]}
        )

    def add_round(self, watched: Round) -> None:
        self.store.put({"rounds": [vars(watched) | {"run": self._id}]})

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
            self.store.put({table: [encode(part)[1:-1]]})  # One call is quicker than many.

    def _beat(self, **news: int) -> None:
        """A run that is not heard of for a while was killed."""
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
                if now() - self._run["seen_at"] > HEARTBEAT.total_seconds() * 1e6:
                    self._beat()
                self.flush()
            pause = min(
                max(_PAUSE_FACTOR * (time.monotonic() - began), _SHORTEST_PAUSE), _LONGEST_PAUSE
            )


def _job_row(job: Job) -> dict[str, Any]:
    return {
        "key": job.key,
        "pairing": job.pairing,
        "identity": job.identity,
        "timeout": job.timeout,
        "memory": job.memory,
        "path": job.model.location,
        "shares": job.shares,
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
