"""Starts Ray without the five Python processes that serve dashboards, logs and autoscaling.

They cost more CPU than the rest of a small command, and Ray has no flag for most of them. This
reaches into Ray, which is why its series is pinned. Run by path, this file is that Ray's worker.
"""

import gc
import importlib
import inspect
import logging
import mmap
import os
import pkgutil
import runpy
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

_START, _KILL = "_private.services:start_ray_process", "_private.node:Node.kill_all_processes"
_UNUSED = ("start_monitor", "start_api_server", "start_log_monitor")
# The raylet insists on two agents, and ends when one does. `cat` stays until its input closes.
# With ports given, the raylet does not wait for theirs; and no one can listen on these.
_RAYLET_FLAGS = {
    "--dashboard_agent_command": "/bin/sh -c cat",
    "--runtime_env_agent_command": "/bin/sh -c cat",
    "--metrics-agent-port": "-1",
    "--metrics_export_port": "-1",
    "--dashboard_agent_listen_port": "-1",
    "--runtime_env_agent_port": "-1",
}
# Each of Ray's constants, and the variable that it is read from on import. Unset means true.
_READ_ON_IMPORT = {
    "ENABLE_RAY_CLUSTER": "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "RAY_ENABLE_UV_RUN_RUNTIME_ENV",
}
# With this file in its HOME, Ray does not ask the clouds' metadata addresses who they are.
BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"
_imported_with: dict[str, str | None] = {}  # Empty if it was not we who imported Ray.


def import_ray() -> None:
    if "ray" not in sys.modules:
        _imported_with.update({name: os.getenv(name) for name in _READ_ON_IMPORT.values()})
    importlib.import_module("ray")


def refusal(reason: str) -> Exception:
    import ray

    from zoowatch.zoo.support.errors import (
        UserError,  # A worker runs this file before it can import ours.
    )

    return UserError(
        f"Ray {ray.__version__} cannot be kept off the network: {reason}. Install the release of "
        "Ray that zoowatch requires, as by installing zoowatch again."
    )


def _part(name: str) -> Any:
    """One such as "_private.node:Node.start_monitor". None if it has moved."""
    try:
        return pkgutil.resolve_name(f"ray.{name}")
    except (ImportError, AttributeError):
        return None


def _replaced(name: str, value: object) -> AbstractContextManager[object]:
    from unittest.mock import patch

    module, _, path = name.partition(":")
    owner, _, attribute = path.rpartition(".")
    return patch.object(_part(f"{module}:{owner}"), attribute, value)


def _nothing(*_: object, **__: object) -> None:
    pass


@contextmanager
def as_in_a_new_process() -> Iterator[None]:
    """Ray keeps settings from its import and its token from the last start, and sets a handler.

    That handler for SIGTERM exits with 1, which here means that regressions were found.
    """
    with ExitStack() as stack:
        for constant, variable in _READ_ON_IMPORT.items():
            value = os.getenv(variable)
            if _part(name := f"_private.ray_constants:{constant}") is not None:
                stack.enter_context(_replaced(name, (value or "1").lower() in ("1", "true")))
            elif value != _imported_with.get(variable):
                raise refusal(f"this process had imported it before {variable} was set")
        if _part(name := "_private.utils:set_sigterm_handler"):
            stack.enter_context(_replaced(name, _nothing))
        with suppress(AttributeError):  # Then Ray keeps its token, and so do we.
            forget_token = _part("_raylet:AuthenticationTokenLoader").instance().reset_cache
            forget_token()
            stack.callback(forget_token)
        yield


@contextmanager
def without_helpers() -> Iterator[None]:
    """Surrounds `ray.init` and `ray.shutdown`. Tasks can then have no `runtime_env`.

    If anything that this relies on has moved, it changes nothing, and Ray starts as usual.
    """
    start, kill = _part(_START), _part(_KILL)

    def start_lean(command: list[str], process_type: str, *rest: Any, **options: Any) -> Any:
        if process_type == "raylet":  # Of two equal flags, the later one counts.
            flags = (f"{name}={value}" for name, value in _RAYLET_FLAGS.items())
            command = [*map(_with_our_worker, command), *flags]
        return start(command, process_type, *rest, **options)

    def kill_at_once(self: Any, **options: Any) -> None:
        kill(self, **options | {"allow_graceful": False})  # It has nothing to save.

    replacements = {
        _START: start_lean,
        _KILL: kill_at_once,
        **{f"_private.node:Node.{name}": _nothing for name in _UNUSED},
        # It answers by importing the dashboard's packages.
        "_private.utils:get_dashboard_dependency_error": ImportError,
        "util.serialization_addons:apply": _no_serializers,
    }
    with ExitStack() as stack:
        if moved := next(_moved(replacements), None):
            if not _heeds_bootstrap_file():
                raise refusal(f"it has no {moved}, and its helpers would ask the clouds' addresses")
            logging.getLogger("zoowatch.cluster").warning(
                "This Ray has no %s, so it starts all its helpers. That is slower.", moved
            )
        else:
            for name, replacement in replacements.items():
                stack.enter_context(_replaced(name, replacement))
        yield


def _moved(names: Iterable[str]) -> Iterator[str]:
    yield from (name for name in names if not callable(_part(name)))
    if list(inspect.signature(_part(_START)).parameters)[:2] != ["command", "process_type"]:
        yield f"{_START}(command, process_type)"
    if "allow_graceful" not in inspect.signature(_part(_KILL)).parameters:
        yield f"{_KILL}(allow_graceful)"
    raylet = Path(_part("_private.services:RAYLET_EXECUTABLE") or "raylet")
    yield from (file.name for file in (_rays_worker(), raylet) if not file.is_file())
    # A flag that it does not know would end it, and it has no way to list them.
    with raylet.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code:
        at = 0
        for flag in _RAYLET_FLAGS:
            name = f"{flag[2:].replace('-', '_')}\0".encode()
            at = code.find(name, max(at - 4096, 0))  # They lie together, in 35 MB.
            if at < 0 and code.find(name, 0) < 0:
                yield f"raylet {flag}"


def _heeds_bootstrap_file() -> bool:
    """The helper that asks the clouds is the one for usage reports, even when those are off."""
    sources = _rays_folder().rglob("usage_stats*.py")
    return any(BOOTSTRAP_FILE.encode() in file.read_bytes() for file in sources)


def _no_serializers(serialization_context: object) -> None:
    """Ray's would import Arrow, NumPy, pydantic and Starlette, 0.3 s, and tasks take plain data."""


def _rays_folder() -> Path:
    import ray

    return Path(ray.__file__).absolute().parent


def _rays_worker() -> Path:
    return _rays_folder() / "_private/workers/default_worker.py"


def _with_our_worker(argument: str) -> str:
    if not argument.startswith("--python_worker_command="):
        return argument
    # -P keeps this folder off the path, where our modules' names could shadow others.
    ours = shlex.join(["-P", __file__])
    return argument.replace(subprocess.list2cmdline([_rays_worker()]), ours)


def _work() -> None:
    gc.disable()  # Imports leave next to no garbage.
    from ray.util import serialization_addons

    serialization_addons.apply = _no_serializers
    gc.freeze()
    gc.enable()
    runpy.run_path(str(_rays_worker()), run_name="__main__")


if __name__ == "__main__":
    _work()
