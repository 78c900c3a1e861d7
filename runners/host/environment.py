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
        os.environ.update({name: was for name, was in before.items() if os.getenv(name) != was})


def hide_variables(names: Iterable[str], values: Iterable[str] = ()) -> None:
    """From every process that we start. A secret often has a second name, as GH_TOKEN is.

    Where it is a part of a value, as of a URL, the variable stays: git fails if one of its
    GIT_CONFIG_KEY_n is missing.
    """
    secrets = {each.strip() for each in (*(os.getenv(name, "") for name in names), *values)} - {""}
    for name, value in list(os.environ.items()):
        if value.strip() in secrets:
            del os.environ[name]
            continue
        for secret in (each for each in secrets if len(each) >= _SHORTEST_PART and each in value):
            os.environ[name] = os.environ[name].replace(secret, "***")
