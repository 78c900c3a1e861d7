"""The service that loads a compiler's adapter, and answers every request that needs it."""

from __future__ import annotations

import importlib
import os
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Callable, cast

from zoowatch_probe.adapter import Adapter, Skip
from zoowatch_probe.factories import load_file
from zoowatch_probe.facts import Stage
from zoowatch_probe.formats.cases import flatten
from zoowatch_probe.job.endings import run_and_report
from zoowatch_probe.job.model_job import compile_together, run_model_job
from zoowatch_probe.job.pytest_jobs import PytestJobs
from zoowatch_probe.job.pytests.pinned_module import pin_module
from zoowatch_probe.job.scripts import run_script_job
from zoowatch_probe.job.stages import reach_on, watched_stage
from zoowatch_probe.outputs.compare import Tolerance, compare_outputs
from zoowatch_probe.protocol import (
    CheckTarget,
    CollectTests,
    CompileTogether,
    Describe,
    Described,
    Inventory,
    Options,
    Request,
    ResidentFiles,
    RunJob,
    SelfTest,
    TakeInventory,
)
from zoowatch_probe.server.fork_server import NextRequest, Service
from zoowatch_probe.server.mapped_files import map_all_pages, resident_file_bytes
from zoowatch_probe.trace import Trace


def start(options: Options) -> Service:
    """Load the adapter that `options` name. Each request is then handled in a fork."""

    @lru_cache(maxsize=None)
    def loaded_adapter() -> type[Adapter]:
        adapter_type = adapter_named(options.adapter)
        adapter_type.preload()
        return adapter_type

    if options.left_to_tests:
        pin_module(options.left_to_tests)
    elif options.warm_up:
        _warm_up(loaded_adapter(), options.warm_up)
    else:
        loaded_adapter()
    tests = PytestJobs(options.checkout, after_collecting=loaded_adapter)

    def after_death(trace: Trace) -> None:
        if loaded_adapter.cache_info().currsize:
            loaded_adapter().after_death(trace)

    def handle(request: Request, trace: Trace) -> None:
        if isinstance(request, CollectTests):
            tests.list_tests(request, trace)
            return
        adapter_type = loaded_adapter()
        if isinstance(request, Describe):
            trace.send(Described(adapter_type.describe(), _loaded_libraries()))
            return
        if isinstance(request, CompileTogether):
            compile_together(adapter_type, request.jobs)
            return
        if isinstance(request, TakeInventory):
            trace.send(Inventory(adapter_type.known_operators(), adapter_type.known_passes()))
            return
        assert isinstance(request, (CheckTarget, SelfTest, RunJob))
        adapter = _adapter_for(request, trace, adapter_type)
        _report(adapter, partial(_serve, adapter, request, tests))

    def handle_test(group: str, next_request: NextRequest) -> None:
        def start_job(may_fork: bool) -> tuple[Adapter, RunJob]:
            request, trace = next_request(may_fork)
            assert isinstance(request, RunJob)
            return _adapter_for(request, trace, loaded_adapter()), request

        _report(*tests.run_session(group, start_job))

    return Service(handle, after_death, tests.group_of, handle_test)


def _adapter_for(
    request: CheckTarget | SelfTest | RunJob, trace: Trace, adapter_type: type[Adapter]
) -> Adapter:
    if isinstance(request, RunJob):
        trace.snapshots.variation = request.variation
        if request.timing:
            trace.only_time(request.timing.core)
    if trace.shares_a_core:
        map_all_pages()
    adapter = adapter_type(trace, request.target)
    trace.snapshots.render = adapter.render
    return adapter


def _report(adapter: Adapter, job: Callable[[], str | None]) -> None:
    run_and_report(adapter, job)
    if adapter.trace.shares_a_core:
        adapter.trace.send(ResidentFiles(resident_file_bytes()))


def adapter_named(name: str) -> type[Adapter]:
    """Find the adapter `name`: a user's as FILE:CLASS, or ours with its variant after a dash."""
    file, _, class_name = name.rpartition(":")
    if file:
        return cast("type[Adapter]", getattr(load_file(Path(file)), class_name))
    module, _, variant = name.partition("-")
    package = importlib.import_module(f"zoowatch_probe.adapters.{module}")
    return cast("type[Adapter]", package.pick(variant))


def _warm_up(adapter_type: type[Adapter], target: str) -> None:
    """Compile the adapter's sample for `target`, so that no job pays for lazy imports and tables.

    This must not run anything: after a parallel kernel or an eager TensorFlow operation, forked
    children hang.
    """
    with Path(os.devnull).open("wb") as nowhere:
        adapter = adapter_type(Trace(nowhere.fileno()), target)
        if sample := adapter.sample():
            with suppress(Exception):  # A job needs no hash, and so does without one.
                adapter.imported_ir(sample[0])
            adapter.compile(sample[0], runnable=True)
        adapter.close()


def _loaded_libraries() -> list[str]:
    lines = Path("/proc/self/maps").read_text().splitlines()
    return sorted({line.split(maxsplit=5)[-1] for line in lines if ".so" in line})


def _serve(
    adapter: Adapter, request: CheckTarget | SelfTest | RunJob, tests: PytestJobs
) -> str | None:
    """Do `request` with `adapter`, and return a note on what it left undone, if it has one."""
    if isinstance(request, CheckTarget):
        return reach_on(adapter, request.board).reason
    if isinstance(request, SelfTest):
        _self_test(adapter)
        return None
    if request.test is not None:
        return tests.run(adapter, request)
    if request.format == "script":
        run_script_job(adapter, request)
        return None
    return run_model_job(adapter, request)


def _self_test(adapter: Adapter) -> None:
    sample = adapter.sample()
    if sample is None:
        raise Skip("The adapter has no sample.")
    module, inputs, expected = sample
    with watched_stage(adapter, Stage.CODEGEN):
        compiled = adapter.compile(module, runnable=True)
    with watched_stage(adapter, Stage.RUN):
        program = adapter.bind(compiled, inputs, ["x"])
        actual = flatten(program.read(program.call()))
    compare_outputs(actual, expected, [Tolerance(1e-5, 1e-5)] * len(expected))
