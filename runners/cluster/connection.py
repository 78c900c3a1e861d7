"""Connects this process to Ray, and leaves its output and its signal handlers as they were."""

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
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import inotify_simple
import platformdirs

from zoowatch.runners.cluster.ray_internals import (
    job_config_without_user_folders,
    network_settings_read_again,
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
    # Else an embedded Ray hides the GPUs from tasks that ask for none, and older releases warn.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
_ANSWER_SECONDS = 30
# The address with which `ray.init` starts a new Ray.
EMBEDDED = "local"


@contextmanager
def remote_ray(address: str) -> Iterator[None]:
    """Join the cluster at `address`, and send it our code, as its nodes need have only Ray."""
    if address != "auto":
        _check_that_it_answers(address)
    with tempfile.TemporaryDirectory(prefix="zoowatch-") as folder:
        modules = [str(package) for package in link_packages(Path(folder))]
        # psutil is compiled, so it cannot travel. Ray brings its own copy.
        modules += [platformdirs.__path__[0], inotify_simple.__file__]
        with connected(address, runtime_env={"py_modules": modules, "excludes": ["__pycache__"]}):
            yield


def _check_that_it_answers(address: str) -> None:
    """Raise if nothing listens at `address`.

    Ray would try for many minutes, deaf to Ctrl-C, or else blame the token.
    """
    match = re.fullmatch(r"\[?([^/]+?)\]?:([0-9]{1,5})", address)
    if not match:
        raise UserError(
            f"--address takes the head's HOST:PORT, or auto, and not {address}. From outside the "
            "cluster, submit the command as a Ray job: ray job submit -- zoowatch ..."
        )
    host, port = match.groups()
    try:
        socket.create_connection((host, int(port)), _ANSWER_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise Untestable(
            f"Nothing answers at {address}: {error}. Check that the cluster is up, and that this "
            "is the address that `ray start --head` printed."
        ) from error


@contextmanager
def connected(address: str, **options: Any) -> Iterator[None]:
    """Stay connected to the Ray at `address` for the block. `options` go to `ray.init`."""
    os.environ.update(_QUIET)  # Some are read on import.
    import ray

    if ray.is_initialized():
        raise UserError(
            "This process is already connected to a Ray, and Ray allows only one. Call "
            "ray.shutdown() first; to use that cluster, pass its `address`."
        )
    _log.debug("Connecting to Ray at %s", address)
    # After half a start, the next one aborts the process. But a cluster may never answer.
    uninterrupted = signals_held if address == EMBEDDED else nullcontext
    with ExitStack() as stack:
        if _is_main_thread():
            # Ray prints its warnings to standard output, where they would spoil our JSON.
            stack.enter_context(redirect_stdout(sys.stderr))
        stack.enter_context(network_settings_read_again())
        if address == EMBEDDED:
            _check_that_it_stays_on_loopback()
        try:
            with uninterrupted(), _sigterm_handler_kept():
                _init(address, options)
            yield
        finally:
            with uninterrupted():
                ray.shutdown()


def _check_that_it_stays_on_loopback() -> None:
    import ray

    if not ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback:
        raise UserError(
            f"Ray {ray.__version__} cannot be kept off the network: it would listen on more than "
            "loopback. Install a release of Ray that zoowatch accepts, as by installing zoowatch "
            "again."
        )


def _init(address: str, options: dict[str, Any]) -> None:
    import ray

    try:
        ray.init(
            address,
            job_config=job_config_without_user_folders(),
            log_to_driver=False,
            logging_level=logging.ERROR,
            **options,
        )
    except Exception as error:
        if address == EMBEDDED:
            raise Untestable(f"Ray did not start: {error}") from error
        raise Untestable(f"Cannot use Ray at {address}: {error}") from error


@contextmanager
def _sigterm_handler_kept() -> Iterator[None]:
    """Put back the handler that `ray.init` replaces, and pass it a SIGTERM that Ray's has taken.

    Ray's handler exits with a status of its own, which our callers would misread.
    """
    handler = signal.getsignal(signal.SIGTERM)
    if handler is None or not _is_main_thread():
        yield
        return
    try:
        yield
    except SystemExit as stop:
        if stop.code == signal.SIGTERM:
            signal.signal(signal.SIGTERM, handler)
            signal.raise_signal(signal.SIGTERM)
        raise
    finally:
        signal.signal(signal.SIGTERM, handler)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
