"""The two things that we need of Ray, and for which it has no public way. Tests cover both."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Each of Ray's constants, and the variable that it is read from on import. Unset means true.
_READ_ON_IMPORT = {
    "ENABLE_RAY_CLUSTER": "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "RAY_ENABLE_UV_RUN_RUNTIME_ENV",
}


@contextmanager
def network_settings_read_again() -> Iterator[None]:
    """Make Ray heed the variables that keep it off the network, even if it was imported earlier.

    A user's program may have imported Ray, and one process may use a cluster after an embedded Ray.
    """
    from ray._private import ray_constants

    before = {constant: getattr(ray_constants, constant) for constant in _READ_ON_IMPORT}
    for constant, variable in _READ_ON_IMPORT.items():
        setattr(ray_constants, constant, os.getenv(variable, "1").lower() in ("1", "true"))
    try:
        yield
    finally:
        for constant, value in before.items():
            setattr(ray_constants, constant, value)


def job_config_without_user_folders() -> Any:
    """Return a `JobConfig` that adds nothing to the workers' `sys.path`.

    Ray would put the current folder first there, so a user's `tarfile.py` would hide Python's.
    """
    from ray.job_config import JobConfig

    class WithoutUserFolders(JobConfig):
        _py_driver_sys_path: Any = property(lambda self: [], lambda self, folders: None)

    return WithoutUserFolders()
