"""Starts a Ray of our own that talks to loopback alone, which Ray's defaults do not."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from zoowatch.runners.cluster.connection import EMBEDDED, connected

REAL_HOME = "ZOOWATCH_REAL_HOME"
_VARIABLES = {
    # Despite its name, this is what binds Ray to loopback, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Timings are taken in the workers' children.
    "RAY_worker_niceness": "0",
    # We hold jobs to their own memory limits; Ray's monitor would kill the supervisor instead.
    "RAY_memory_monitor_refresh_ms": "0",
    # Nobody reads Ray's metrics and events.
    "RAY_enable_metrics_collection": "false",
    "RAY_enable_ray_event": "false",
    "RAY_enable_core_worker_ray_event_to_aggregator": "false",
    "RAY_task_events_report_interval_ms": "0",
}
# With this file in its HOME, Ray does not ask the clouds' metadata addresses who they are.
_BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"
_TOKEN = secrets.token_hex(32)
_PREFIX = "zoowatch-ray-"
# Ray puts sockets below its folder, and their paths have a limit.
_LONGEST_FOLDER = 43


@contextmanager
def embedded_ray(cpus: int, resources: Mapping[str, float]) -> Iterator[None]:
    """Run a Ray with `cpus` and `resources` for the block.

    Its processes die with the thread that starts them.
    """
    custom_resources = dict(resources)
    custom_resources.pop("CPU", None)
    gpus = custom_resources.pop("GPU", None)
    memory = custom_resources.pop("memory", None)
    with _private_folder() as folder:
        (folder / _BOOTSTRAP_FILE).write_text("{}\n")
        os.environ.update(_VARIABLES)
        if _is_first_to_import_ray():
            # Older releases default to no token, so that any local user could run code in them.
            os.environ.setdefault("RAY_AUTH_MODE", "token")
        _choose_token()
        os.environ[REAL_HOME] = str(Path.home())
        os.environ["HOME"] = str(folder)
        try:
            with connected(
                EMBEDDED,
                num_cpus=cpus,
                num_gpus=gpus,
                resources=custom_resources,
                object_store_memory=256 << 20,
                include_dashboard=False,
                _memory=memory,
                _temp_dir=str(folder),
            ):
                restore_home()
                yield
        finally:
            restore_home()


def restore_home() -> None:
    """Set HOME back to the user's, which holds the caches and the user's settings."""
    if REAL_HOME in os.environ:
        os.environ["HOME"] = os.environ[REAL_HOME]


@cache
def _is_first_to_import_ray() -> bool:
    """Say whether we can still choose Ray's mode of authentication, which its import fixes."""
    return "ray" not in sys.modules


def _choose_token() -> None:
    """Give Ray the user's token if there is one, and else one that lasts as long as this process.

    Ray remembers a process's first token, and a later call may join the user's cluster.
    """
    if "RAY_AUTH_TOKEN" in os.environ or "RAY_AUTH_TOKEN_PATH" in os.environ:
        return
    users_token = Path.home() / ".ray" / "auth_token"
    if users_token.is_file():
        os.environ["RAY_AUTH_TOKEN_PATH"] = str(users_token)
    else:
        os.environ["RAY_AUTH_TOKEN"] = _TOKEN


@contextmanager
def _private_folder() -> Iterator[Path]:
    """Make a folder for Ray. A keeper removes it, with Ray's processes, however we end."""
    base = Path(tempfile.gettempdir())
    if len(os.fsencode(base / f"{_PREFIX}12345678")) > _LONGEST_FOLDER:
        base = Path("/tmp")
    folder = tempfile.mkdtemp(prefix=_PREFIX, dir=base)
    # -P keeps the keeper's folder off its path, where our modules' names could shadow others.
    keeper = [sys.executable, "-P", str(Path(__file__).with_name("ray_keeper.py")), folder]
    with subprocess.Popen(keeper, stdin=subprocess.PIPE, start_new_session=True):
        yield Path(folder)
