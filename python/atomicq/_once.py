# SPDX-License-Identifier: MIT
"""Library objects that a process makes once. With functools.cache, racing threads get one each."""

import os
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


def made_once(make: Callable[_P, _T]) -> Callable[_P, _T]:
    """Keeps one result for each tuple of positional arguments, until a fork."""
    made: dict[object, _T] = {}
    lock = threading.Lock()

    def forget() -> None:
        nonlocal lock
        lock = threading.Lock()
        made.clear()

    def get(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        if args not in made:
            with lock:
                if args not in made:
                    made[args] = make(*args, **kwargs)
        return made[args]

    os.register_at_fork(after_in_child=forget)
    return get
