"""Changes to this process's environment that end with a block, as it may be a user's notebook."""

import os
from collections.abc import Iterator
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
