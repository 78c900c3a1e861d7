"""The job of one pytest test. Its file is collected once, by a process that then forks for each."""

from __future__ import annotations

import inspect
import json
import os
import warnings
from pathlib import Path
from typing import Callable

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.facts import Compared, Stage
from zoowatch_probe.job.pytests.failures import NoSuchTest, noting_lacking_packages
from zoowatch_probe.job.pytests.listing import list_tests
from zoowatch_probe.job.pytests.runs import Tests
from zoowatch_probe.job.scripts import checks_in, skips_before_running
from zoowatch_probe.job.stages import watched_stage
from zoowatch_probe.protocol import CollectTests, Facts, File, Request, RunJob
from zoowatch_probe.trace import Trace


class PytestJobs:
    def __init__(self, checkout: File | None, after_collecting: Callable[[], object]) -> None:
        self._after_collecting = after_collecting
        self._checkout = Path(checkout) if checkout else None
        self._tests = Tests(self._checkout)

    def file_of(self, request: Request) -> str | None:
        """Return the file of `request`'s test, or None if it is no test or this build lacks it."""
        if not isinstance(request, RunJob) or request.test is None:
            return None
        return str(request.model) if Path(request.model).is_file() else None

    def group_of(self, request: Request) -> str | None:
        """Return a key that is equal for the requests whose tests can share one collection."""
        file = self.file_of(request)
        if not file or not isinstance(request, RunJob):
            return None
        return json.dumps([str(request.test_folder), file, request.test_content])

    def load(self, group: str, serve: Callable[[], None]) -> None:
        """Collect the tests of `group`, and call `serve` while they can be run."""
        folder, file, _ = json.loads(group)
        scratch = Path.cwd()
        os.chdir(folder)

        def warm_and_serve() -> None:
            # What is loaded now is ours, and not for the project's folder or warning filters.
            current = Path.cwd()
            os.chdir(scratch)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._after_collecting()
            os.chdir(current)
            # Its first call indexes every module. TVMScript calls it, and so would in each fork.
            inspect.stack()
            serve()

        self._tests.collect(Path(file), Path(folder), warm_and_serve)

    def run(self, adapter: Adapter, request: RunJob) -> str | None:
        assert request.test is not None
        file = self.file_of(request)
        trace = adapter.trace
        with skips_before_running(trace), noting_lacking_packages():
            if file is None:
                raise NoSuchTest()
            if obstacle := self._tests.obstacle_to(request.test):
                # This comes sooner than any failure in the test, and so is never hidden by one.
                with trace.stage(Stage.IMPORT):
                    raise obstacle
            with watched_stage(adapter, Stage.RUN), checks_in(Path(file).parent):
                if self._tests.run(request.test):
                    return None
        trace.send(Facts(compared=Compared.NOTHING))
        return "Nothing was compared: it was only collected."

    def list_tests(self, request: CollectTests, trace: Trace) -> None:
        trace.send(list_tests(Path(request.path), Path(request.folder), self._checkout))
