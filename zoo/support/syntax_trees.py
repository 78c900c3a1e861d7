"""Parses Python source, in any thread."""

import ast
import threading

# Early releases of Python 3.11, as in Debian 12, raise SystemError if two threads parse at once.
_ONE_AT_A_TIME = threading.Lock()


def parse(source: str | bytes) -> ast.Module:
    with _ONE_AT_A_TIME:
        return ast.parse(source)
