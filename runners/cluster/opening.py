"""The stream that a command's options and config ask for."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from zoowatch.runners.builds.examine import platform_name
from zoowatch.runners.builds.pruning import prune_if_due
from zoowatch.runners.cluster.batches import RemoteSettings
from zoowatch.runners.cluster.connection import remote_ray
from zoowatch.runners.cluster.embedded import embedded_ray
from zoowatch.runners.cluster.stream import TaskStream
from zoowatch.zoo.config import Config

if TYPE_CHECKING:
    from zoowatch.runners.cluster.ray_tasks import RayTasks


def available_cpus() -> int:
    return len(os.sched_getaffinity(0))


def stream_for(
    config: Config, cpus: int | None, address: str | None, say: Callable[[str], None]
) -> TaskStream:
    """Without the `address` of a cluster, Ray is embedded."""
    settings, limit = config.cluster, int(config.cache.limit)  # Nodes lack the config's types.

    @contextmanager
    def connect() -> Iterator["RayTasks"]:
        own = cpus or available_cpus(), settings.resources
        with remote_ray(address) if address else embedded_ray(*own):
            from zoowatch.runners.cluster.ray_tasks import RayTasks

            remote = RemoteSettings(platform_name(), limit, config.secret_variables)
            yield RayTasks(remote if address else None)
        prune_if_due(limit)

    return TaskStream(connect, settings.wait if address else None, settings.labels, say)
