"""Keeps a forked child away from its parent's memory and locks."""

import os

from ._findings import Error


class Process:
    """The process that made an object."""

    def __init__(self) -> None:
        self._id = os.getpid()

    def require(self) -> None:
        if self._id != os.getpid():
            raise Error(
                "a forked child cannot use its parent's programs or buffers\n"
                "help: load the design again in the child",
                "usage",
            )
