"""Runs the installed command on a Ray without its helpers for dashboards, logs and autoscaling.

They take most of the CPU of a small command. The files marked `whole_ray` keep them, and so do the
tests that name a program of their own, such as those that watch the network.
"""

import runpy
import sys
from contextlib import ExitStack
from unittest import mock

from zoowatch.runners.cluster import connection

HELPERS = ["start_monitor", "start_api_server", "start_log_monitor"]
# The raylet insists on two agents, and ends when one does. `cat` stays until its input closes.
# With ports given, the raylet does not wait for theirs.
RAYLET_FLAGS = [
    "--dashboard_agent_command=/bin/sh -c cat",
    "--runtime_env_agent_command=/bin/sh -c cat",
    "--metrics-agent-port=-1",
    "--metrics_export_port=-1",
    "--dashboard_agent_listen_port=-1",
    "--runtime_env_agent_port=-1",
]


def without_helpers():
    whole_init = connection._init

    def init(address, options):
        with ExitStack() as stack:
            if address == connection.EMBEDDED:
                _leave_out_helpers(stack)
            whole_init(address, options)

    return mock.patch.object(connection, "_init", init)


def _leave_out_helpers(stack):
    from ray._private import node, services, utils  # Only now, as Ray reads variables on import.

    start_process = services.start_ray_process

    def start(command, kind, *rest, **options):
        if kind == "raylet":  # Of two equal flags, the later one counts.
            command = [*command, *RAYLET_FLAGS]
        return start_process(command, kind, *rest, **options)

    stack.enter_context(mock.patch.object(services, "start_ray_process", start))
    # It would answer by importing the dashboard's packages.
    stack.enter_context(mock.patch.object(utils, "get_dashboard_dependency_error", ImportError))
    for name in HELPERS:
        stack.enter_context(mock.patch.object(node.Node, name, lambda *_, **__: None))


if __name__ == "__main__":
    del sys.argv[0]
    with without_helpers():
        runpy.run_path(sys.argv[0], run_name="__main__")
