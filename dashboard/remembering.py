"""Keeps what a page has worked out, as each choice on the page draws it again."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from zoowatch.zoo.history import History

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def last_for_each_history(
    function: Callable[Concatenate[History, Arguments], Value],
) -> Callable[Concatenate[History, Arguments], Value]:
    """Makes `function` remember its last result for a history, for as long as that one is in use.

    An `lru_cache` would keep an outdated history alive for each page that was once visited.
    """
    last: WeakKeyDictionary[History, tuple[object, Value]] = WeakKeyDictionary()

    def remembering(history: History, /, *args: Arguments.args, **named: Arguments.kwargs) -> Value:
        known = last.get(history)
        if known is None or known[0] != (args, named):
            known = (args, named), function(history, *args, **named)
            last[history] = known
        return known[1]

    return remembering
