"""Connecting to Ray."""

import ipaddress
import logging
import os
import re
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import inotify_simple
import platformdirs

from zoowatch.runners.cluster.lean_ray import (
    as_in_a_new_process,
    import_ray,
    refusal,
    without_helpers,
)
from zoowatch.runners.cluster.source_links import link_packages
from zoowatch.runners.host.signals import signals_held
from zoowatch.zoo.support.errors import Untestable, UserError

_log = logging.getLogger("zoowatch.cluster")
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # Under `uv run`, Ray would upload the working directory.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_COLOR_PREFIX": "0",  # It would colour its warnings in a log file too.
}
_ANSWER_SECONDS = 30


@contextmanager
def remote_ray(address: str) -> Iterator[None]:
    """A cluster whose nodes have Ray and nothing of ours."""
    if address != "auto":
        _check_that_it_answers(address)
    with tempfile.TemporaryDirectory(prefix="zoowatch-") as folder:
        modules = [str(package) for package in link_packages(Path(folder))]
        modules += [platformdirs.__path__[0], inotify_simple.__file__]
        with connected(address, runtime_env={"py_modules": modules, "excludes": ["__pycache__"]}):
            yield


def _check_that_it_answers(address: str) -> None:
    """Ray would try for many minutes, deaf to Ctrl-C, or else blame the token."""
    if not (found := re.fullmatch(r"\[?([^/]+?)\]?:([0-9]{1,5})", address)):
        raise UserError(
            f"--address takes the head's HOST:PORT, or auto, and not {address}. From outside the "
            "cluster, submit the command as a Ray job: ray job submit -- zoowatch ..."
        )
    try:
        socket.create_connection((found[1], int(found[2])), _ANSWER_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise Untestable(
            f"Nothing answers at {address}: {error}. Check that the cluster is up, and that this "
            "is the address that `ray start --head` printed."
        ) from error


def _job_config() -> Any:
    """Ray would put the user's folder first on each worker's path, where `zoo` could hide ours."""
    from ray.job_config import JobConfig

    class WithoutDriverFolders(JobConfig):
        _py_driver_sys_path: Any = property(lambda self: [], lambda self, folders: None)

    return WithoutDriverFolders()


@contextmanager
def connected(address: str, **options: Any) -> Iterator[None]:
    """The address "local" starts a Ray of our own."""
    os.environ.update(_QUIET)  # Some are read on import.
    import_ray()
    import ray

    if ray.is_initialized():
        raise UserError(
            "This process is already connected to a Ray, and Ray allows only one. Call "
            "ray.shutdown() first; to use that cluster, pass its `address`."
        )
    _log.debug("Connecting to Ray at %s", address)
    # After half a start, the next one aborts the process. But a cluster may never answer.
    whole = signals_held if address == "local" else nullcontext
    # Ray prints its warnings to standard output, where they would spoil our JSON.
    is_main = threading.current_thread() is threading.main_thread()
    with (
        redirect_stdout(sys.stderr) if is_main else nullcontext(),
        as_in_a_new_process(),
        without_helpers() if address == "local" else nullcontext(),
    ):
        if (
            address == "local"
            and not ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback
        ):
            raise refusal("it would listen on more than loopback")
        handler = signal.getsignal(signal.SIGTERM)
        try:
            try:
                with whole():
                    ray.init(
                        address,
                        job_config=_job_config(),
                        log_to_driver=False,
                        logging_level=logging.ERROR,
                        **options,
                    )
            except Exception as error:
                what = "Ray did not start" if address == "local" else f"Cannot use Ray at {address}"
                raise Untestable(f"{what}: {error}") from error
            finally:
                if is_main and handler is not None:  # Ray may have set its own after all.
                    signal.signal(signal.SIGTERM, handler)
            yield
        finally:
            with whole():
                ray.shutdown()
