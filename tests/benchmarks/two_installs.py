"""Compares two copies of one TVM, which differ only in how their libraries were written."""

import importlib.util
import shutil
import tempfile
from itertools import product
from pathlib import Path

from tests.benchmarks.latency_alarms import OPERATORS, Quiet
from tests.support import models
from zoowatch.runners.latency.confirm import confirm_among
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.config import CompilerSettings, Config
from zoowatch.zoo.records.timings import RUN
from zoowatch.zoo.store.latency import timings_among

COMPARISONS = 5
# A large write leaves a file in large pages of the page cache.
BYTES_AT_ONCE = {"large": 16 << 20, "small": 4 << 10}


def install(folder, bytes_at_once):
    def copy(source, target):
        with Path(source).open("rb") as reader, Path(target).open("wb", buffering=0) as writer:
            shutil.copyfileobj(reader, writer, bytes_at_once)
        shutil.copystat(source, target)

    package = Path(importlib.util.find_spec("tvm").origin).parent
    shutil.copytree(package, folder / "tvm", copy_function=copy)
    return CompilerSettings(runner="tvm", env={"PYTHONPATH": str(folder)})


def main(folder):
    for first, second in product(OPERATORS, repeat=2):
        models.save(
            folder / f"zoo/{first}{second}.onnx",
            lambda g, a=first, b=second: [g.op(b, g.op(a, g.input("x", [64, 64])))],
        )
    compilers = {name: install(folder / name, size) for name, size in BYTES_AT_ONCE.items()}
    config = Config(compilers=compilers)
    workspace = Workspace(config, folder / "store.duckdb", Quiet())
    specs = workspace.catalog.expand([f"{name}@installed" for name in compilers])
    plan = workspace.plan(JobSelection([str(folder / "zoo")]), specs)
    with workspace.sweeping() as sweeper:
        sweeper.run(plan.jobs, plan.builds)
        for _ in range(COMPARISONS):
            confirm_among(sweeper, plan.builds, plan.jobs, config.latency, rerun=True)
            for timing in timings_among(workspace.store, [side.build for side in plan.builds]):
                if timing.is_confirmed or (timing.is_broad and timing.kind != RUN):
                    print(
                        f"{timing.kind}: {timing.status}, {timing.ratio:.3f}x "
                        f"({timing.old_value:.1f} to {timing.new_value:.1f}), "
                        f"and {timing.loaded_growth:+.0f} MiB of the loaded compiler"
                    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
