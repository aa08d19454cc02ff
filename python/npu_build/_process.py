"""Keeps other processes away from this one's memory and locks."""

import os
from typing import NoReturn

from ._findings import Error

_REMEDY = "load the design in each process, and pass arrays such as `buffer.numpy().copy()`"


class ProcessLocal:
    """An object that only the process that made it can use."""

    def __init__(self) -> None:
        self._process = os.getpid()

    def _refuse_forked_child(self) -> None:
        if self._process != os.getpid():
            what = type(self).__name__
            raise Error(f"a forked child cannot use its parent's {what}; {_REMEDY}", "usage")

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be pickled or copied; {_REMEDY}")
