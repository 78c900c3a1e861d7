"""A Ray of our own that talks to loopback alone. Ray's defaults do not."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from zoowatch.runners.cluster.connection import connected
from zoowatch.runners.cluster.lean_ray import BOOTSTRAP_FILE

REAL_HOME = "ZOOWATCH_REAL_HOME"
_EMBEDDED = {
    # Despite its name, this is what binds Ray to loopback, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Timings are taken in the workers' children.
    "RAY_worker_niceness": "0",
    # We hold jobs to their own memory limits; Ray's monitor would kill the supervisor instead.
    "RAY_memory_monitor_refresh_ms": "0",
    # Nothing collects these: see lean_ray.py.
    "RAY_enable_metrics_collection": "false",
    "RAY_enable_ray_event": "false",
    "RAY_enable_core_worker_ray_event_to_aggregator": "false",
    "RAY_task_events_report_interval_ms": "0",
    # Else Ray hides the GPUs from tasks that ask for none.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
_TOKEN = secrets.token_hex(32)  # One for the process, as Ray may remember it from an earlier start.
_PREFIX = "zoowatch-ray-"
# Ray puts sockets below its folder, and their paths have a limit.
_LONGEST_FOLDER = 43


@contextmanager
def embedded_ray(cpus: int, resources: Mapping[str, float]) -> Iterator[None]:
    """Ray's processes die with the thread that starts them."""
    with _private_folder() as folder:
        (folder / BOOTSTRAP_FILE).write_text("{}\n")
        os.environ.update(_EMBEDDED)
        os.environ.setdefault("RAY_AUTH_TOKEN", _TOKEN)
        os.environ[REAL_HOME] = str(Path.home())
        os.environ["HOME"] = str(folder)
        options: dict[str, object] = {
            "num_cpus": cpus,
            "object_store_memory": 256 << 20,
            "_temp_dir": str(folder),
        }
        own = {name: n for name, n in resources.items() if name != "CPU"}
        options |= {"num_gpus": own.pop("GPU", None), "_memory": own.pop("memory", None)}
        try:
            with connected("local", include_dashboard=False, resources=own, **options):
                restore_home()
                yield
        finally:
            restore_home()


def restore_home() -> None:
    """Caches and the user's settings are under the real HOME."""
    if REAL_HOME in os.environ:
        os.environ["HOME"] = os.environ[REAL_HOME]


@contextmanager
def _private_folder() -> Iterator[Path]:
    base = Path(tempfile.gettempdir())
    if len(os.fsencode(base / f"{_PREFIX}12345678")) > _LONGEST_FOLDER:
        base = Path("/tmp")
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=base))
    keeper: list[str | Path] = [
        sys.executable,
        "-I",
        "-S",
        str(Path(__file__).with_name("ray_keeper.py")),
        folder,
    ]
    with subprocess.Popen(keeper, stdin=subprocess.PIPE, start_new_session=True):
        yield folder
