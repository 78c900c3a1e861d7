"""The job of one pytest test, which is a session of pytest with just that test.

So a crash hides no other test. In exchange, a fixture of a wider scope is set up for each test, and
a hook that checks a threshold for the whole suite fails every test.

Where it can, one process collects a file and forks for each test. Each fork then ends the session.
"""

from __future__ import annotations

import gc
import inspect
import json
import os
import warnings
from pathlib import Path
from typing import Callable

from zoowatch_probe.adapter import Adapter, Skip
from zoowatch_probe.facts import Compared, Stage
from zoowatch_probe.job.pytests.failures import NoSuchTest, noting_lacking_packages
from zoowatch_probe.job.pytests.listing import list_tests
from zoowatch_probe.job.pytests.runs import Tests
from zoowatch_probe.job.scripts import checks_in, raise_failure_at_the_end, skips_before_running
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

    def run_session(
        self, group: str, start_job: Callable[[bool], tuple[Adapter, RunJob]]
    ) -> tuple[Adapter, Callable[[], str | None]]:
        """Collect the tests of `group`, run one of them, and let pytest end its session.

        `start_job` is told whether it may fork for many jobs, and returns in each job's process.
        Returns that job's adapter, and a function that ends as the job did.
        """
        folder, file, _ = json.loads(group)
        scratch = Path.cwd()
        os.chdir(folder)
        adapter: Adapter
        note: str | None = None
        raised: BaseException | None = None

        def run_one() -> None:
            nonlocal adapter, note, raised
            gc.collect()  # Forks will not look at what the tests' imports have left.
            self._warm_up(scratch)
            adapter, request = start_job(self._tests.is_shareable)
            try:
                note = self.run(adapter, request)
            except BaseException as error:
                raised = error

        def conclude() -> str | None:
            has_skipped = isinstance(raised, Skip) and not isinstance(raised, NoSuchTest)
            if raised is None or has_skipped:
                raise_failure_at_the_end(self._tests, adapter.trace)
            if raised is not None:
                raise raised
            return note

        self._tests.collect(Path(file), Path(folder), run_one)
        return adapter, conclude

    def _warm_up(self, scratch: Path) -> None:
        # What is loaded now is ours, and not for the project's folder or warning filters.
        current = Path.cwd()
        os.chdir(scratch)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._after_collecting()
        os.chdir(current)
        # Its first call indexes every module. TVMScript calls it, and so would in each fork.
        inspect.stack()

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
