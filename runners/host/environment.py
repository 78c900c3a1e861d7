"""Changes to this process's environment that end with a block, as it may be a user's notebook."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_SHORTEST_PART = 16  # A placeholder such as "x" would be found in PATH.


@contextmanager
def restored_environment() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:  # Key by key: other threads must never see it empty.
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        for name, value in before.items():
            if os.getenv(name) != value:
                os.environ[name] = value


def hide_variables(names: Iterable[str], values: Iterable[str] = ()) -> None:
    """Hide secrets from every process that we start: the variables `names`, and the `values`.

    Every variable that equals a secret goes, as one often has a second name, such as GH_TOKEN.
    Where the secret is only a part of a value, as of a URL, the variable stays and that part is
    masked: git fails if one of its GIT_CONFIG_KEY_n is missing.
    """
    secrets = {os.getenv(name, "").strip() for name in names}
    secrets.update(value.strip() for value in values)
    secrets.discard("")
    for name, value in list(os.environ.items()):
        if value.strip() in secrets:
            del os.environ[name]
            continue
        for secret in secrets:
            if len(secret) >= _SHORTEST_PART and secret in value:
                os.environ[name] = os.environ[name].replace(secret, "***")
