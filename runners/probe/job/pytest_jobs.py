"""The job of one pytest test. Its file is collected once, by a process that then forks for each."""

from __future__ import annotations

import inspect
import json
import os
from pathlib import Path
from typing import Callable

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.facts import Compared, Stage
from zoowatch_probe.job.pytest_runs import NoSuchTest, Tests
from zoowatch_probe.job.scripts import skips_before_running, verdict_of_code_in
from zoowatch_probe.job.stages import watched_stage
from zoowatch_probe.protocol import Collected, CollectTests, Facts, File, Request, RunJob
from zoowatch_probe.trace import Trace


class PytestJobs:
    def __init__(self, checkout: File | None) -> None:
        self._checkout = checkout
        self._tests = Tests()

    def file_of(self, request: Request) -> str | None:
        """Return the file of `request`'s test, or None if it is no test or this build lacks it."""
        if not isinstance(request, RunJob) or request.test is None:
            return None
        if request.in_checkout is None:
            return str(request.model)
        if not self._checkout:
            return None
        file = Path(self._checkout, request.in_checkout)
        return str(file) if file.is_file() else None

    def group_of(self, request: Request) -> str | None:
        """Return a key that is equal for the requests whose tests can share one collection."""
        file = self.file_of(request)
        if not file or not isinstance(request, RunJob):
            return None
        return json.dumps([str(request.test_folder or self._checkout), file, request.test_content])

    def load(self, group: str, serve: Callable[[], None]) -> None:
        """Collect the tests of `group`, and call `serve` while they can be run."""
        folder, file, _ = json.loads(group)
        os.chdir(folder)

        def warm_and_serve() -> None:
            # Its first call indexes every module. TVMScript calls it, and so would in each fork.
            inspect.stack()
            serve()

        self._tests.collect(Path(file), warm_and_serve)

    def run(self, adapter: Adapter, request: RunJob) -> str | None:
        file = self.file_of(request)
        trace = adapter.trace
        with skips_before_running(trace), watched_stage(adapter, Stage.RUN):
            if file is None:
                raise NoSuchTest()
            with verdict_of_code_in(Path(file).parent):
                self._tests.run(request.test)
        if request.test:
            return None
        trace.send(Facts(compared=Compared.NOTHING))
        return "Nothing was compared: the file was only collected."

    def list_tests(self, request: CollectTests, trace: Trace) -> None:
        tests = self._tests

        def answer() -> None:
            failure = None
            if tests.failure:
                failure = f"{type(tests.failure).__name__}: {tests.failure}"
            trace.send(Collected(tests.by_file(), failure))

        os.chdir(request.folder)
        tests.collect(Path(request.path), answer)
