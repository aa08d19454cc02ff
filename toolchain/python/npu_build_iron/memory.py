"""Memory that `npu-build exec` has allocated, mapped into this process."""

from __future__ import annotations

import ctypes
import mmap
import os
import weakref
from typing import Any, NoReturn

import numpy as np

from .connection import Connection

# Python's own `mmap` keeps a descriptor open for each mapping, and so runs out after a thousand.
LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
LIBC.mmap.restype = ctypes.c_ssize_t
LIBC.munmap.argtypes = [ctypes.c_ssize_t, ctypes.c_size_t]


class Loan:
    """The base of every array on some memory. While it lives, the script may write there."""

    def __init__(self, memory: SharedMemory) -> None:
        self.memory = memory
        data = memory.address, False
        self.__array_interface__ = {"data": data, "shape": (memory.size,), "typestr": "|u1"}


class SharedMemory:
    def __init__(self, connection: Connection, size: int) -> None:
        answer = connection.ask("allocate", bytes=size)
        self.connection, self.number, self.size = connection, answer["memory"], size
        weakref.finalize(self, connection.freed.append, self.number)
        if "file" not in answer:
            raise OSError("cannot map a tensor: this process has too many open files")
        access, mapped = mmap.PROT_READ | mmap.PROT_WRITE, max(size, 1)
        address = LIBC.mmap(None, mapped, access, mmap.MAP_SHARED, answer["file"], answer["offset"])
        os.close(answer["file"])
        if address == -1:
            raise MemoryError(f"cannot map {size} bytes: {os.strerror(ctypes.get_errno())}")
        # The script's own exit handlers may still look at it.
        weakref.finalize(self, LIBC.munmap, address, mapped).atexit = False  # type: ignore[misc]
        self.address: int = address
        self.loan: weakref.ref[Loan] | None = None

    def view(self) -> Any:
        loan = (self.loan and self.loan()) or Loan(self)
        self.loan = weakref.ref(loan)
        return np.asarray(loan)

    def take_may_have_changed(self) -> bool:
        """Whether it has been on loan since this was last asked. An NPU then needs it flushed."""
        was_lent = self.loan is not None
        if self.loan and not self.loan():
            self.loan = None
        return was_lent

    def __reduce__(self) -> NoReturn:
        raise TypeError("a tensor cannot be pickled or deeply copied, but its `numpy()` can")
