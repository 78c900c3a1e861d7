"""Starts Ray without the five Python processes that serve dashboards, logs and autoscaling.

They cost more CPU than the rest of a small command, and Ray has no flag for most of them. This
reaches into Ray, which is why its series is pinned. Run by path, this file is that Ray's worker.
"""

import gc
import os
import runpy
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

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


@contextmanager
def as_in_a_new_process() -> Iterator[None]:
    """Ray keeps settings from its import and its token from the last start, and sets a handler.

    That handler for SIGTERM exits with 1, which here means that regressions were found.
    """
    from unittest.mock import patch

    import ray
    from ray._private import ray_constants, utils

    is_reachable = os.getenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1").lower() in ("1", "true")
    with ExitStack() as stack:
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", is_reachable))
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        stack.enter_context(patch.object(utils, "set_sigterm_handler"))
        tokens = vars(ray._raylet)["AuthenticationTokenLoader"].instance()
        forget_token = stack.callback(tokens.reset_cache)
        forget_token()
        yield


@contextmanager
def without_helpers() -> Iterator[None]:
    """Surrounds `ray.init` and `ray.shutdown`. Tasks can then have no `runtime_env`."""
    from unittest.mock import patch

    from ray._private import node, services, utils
    from ray.util import serialization_addons

    start, kill = services.start_ray_process, node.Node.kill_all_processes

    def start_lean(command: list[str], kind: str, *rest: Any, **options: Any) -> Any:
        if kind == "raylet":  # Of two equal flags, the later one counts.
            flags = (f"{name}={value}" for name, value in _RAYLET_FLAGS.items())
            command = [*map(_with_our_worker, command), *flags]
        return start(command, kind, *rest, **options)

    def kill_at_once(self: Any, **options: Any) -> None:
        kill(self, **options | {"allow_graceful": False})  # It has nothing to save.

    with ExitStack() as stack:
        stack.enter_context(patch.object(node.Node, "kill_all_processes", kill_at_once))
        for name in _UNUSED:
            stack.enter_context(patch.object(node.Node, name, lambda *_, **__: None))
        stack.enter_context(patch.object(services, "start_ray_process", start_lean))
        # It answers by importing the dashboard's packages.
        stack.enter_context(patch.object(utils, "get_dashboard_dependency_error", ImportError))
        stack.enter_context(patch.object(serialization_addons, "apply", _no_serializers))
        yield


def _no_serializers(serialization_context: object) -> None:
    """Ray's would import Arrow, NumPy, pydantic and Starlette, 0.3 s, and tasks take plain data."""


def _rays_worker() -> Path:
    import ray

    return Path(ray.__file__).absolute().parent / "_private/workers/default_worker.py"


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
