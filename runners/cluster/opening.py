"""Opens the stream of tasks that a command's options and config ask for."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from zoowatch.runners.builds.examine import platform_name
from zoowatch.runners.builds.pruning import prune_if_due
from zoowatch.runners.cluster.batches import RemoteSettings
from zoowatch.runners.cluster.connection import remote_ray
from zoowatch.runners.cluster.downloads import Downloads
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
    """Return a stream to the cluster at `address`, or else to an embedded Ray with `cpus`."""
    settings = config.cluster
    cache_limit = int(config.cache.limit)  # Nodes lack the config's types.

    @contextmanager
    def connect() -> Iterator["RayTasks"]:
        if address:
            connection = remote_ray(address)
            remote = RemoteSettings(platform_name(), cache_limit, config.secret_variables)
        else:
            connection = embedded_ray(cpus or available_cpus(), settings.resources)
            remote = None
        with connection:
            from zoowatch.runners.cluster.ray_tasks import RayTasks

            yield RayTasks(remote)
        prune_if_due(cache_limit)

    if address:
        return TaskStream(connect, settings.wait, settings.labels, say)
    return TaskStream(connect, None, settings.labels, say, Downloads(say).announce)
