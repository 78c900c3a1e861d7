"""Changes to this process's environment that end with a block, as it may be a user's notebook."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


@contextmanager
def restored_environment() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:  # Key by key: other threads must never see it empty.
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update({name: was for name, was in before.items() if os.getenv(name) != was})


def hide_variables(names: Iterable[str]) -> None:
    """From every process that we start. A secret often has a second name, as GH_TOKEN is."""
    secrets = {os.environ.get(name, "").strip() for name in names} - {""}
    for name in [name for name, value in os.environ.items() if value.strip() in secrets]:
        del os.environ[name]
