"""Keeps what has been worked out from a history, as each choice on a page asks for it again."""

from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any, TypeVar, cast

from zoowatch.zoo.history.history import History

Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(most: int = 1) -> Callable[[Function], Function]:
    """Make a function of a history remember its `most` recent results for each history.

    The history itself holds them, so they go when it does. A plain `lru_cache` would keep
    outdated histories alive, each with hundreds of MB.
    """

    def decorate(function: Function) -> Function:
        @wraps(function)
        def remembering(history: History, /, *arguments: Any) -> Any:
            if function not in history.memory:
                history.memory[function] = lru_cache(most)(partial(function, history))
            return history.memory[function](*arguments)

        return cast(Function, remembering)

    return decorate
