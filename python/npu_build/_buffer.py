"""Memory that stays on the device."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import BFLOAT, BFLOAT16, UNSIGNED, Array, as_array, shapes_agree
from ._findings import Error
from ._process import ProcessLocal

os.register_at_fork(after_in_child=_native.reserve_viewed_addresses)


class Buffer(ProcessLocal):
    """An array in memory that the host and a session's device share.

    A program takes it, as an input or as `out`, with no copy. Make one with `Session.alloc` or
    `Session.upload`.
    """

    def __init__(self, session: _native.Session, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        super().__init__()
        self._shape = shape
        self._dtype: np.dtype[Any] = np.dtype(dtype).newbyteorder("=")
        if self._dtype.hasobject or not self._dtype.itemsize:
            raise Error(f"a buffer cannot hold {self._dtype}; give a type of numbers", "argument")
        if any(length < 0 for length in shape) or self.nbytes >= 1 << 63:
            raise Error(f"a buffer cannot have the shape {shape}", "argument")
        self._memory = session.alloc(self.nbytes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self._shape) * self._dtype.itemsize

    def numpy(self) -> Array:
        """A view, which keeps the memory alive. Runs see what it writes, and it sees their output.

        Fails if the buffer holds the output of a run that failed.
        """
        return self._view(to_overwrite=False)

    def write(self, data: Any) -> None:
        """Replaces the contents with an array of the same type and shape, or a flat one."""
        array = as_array(data)
        is_alike = (array.nbytes, array.dtype.newbyteorder("=")) == (self.nbytes, self._dtype)
        if not (is_alike and shapes_agree(array.shape, self._shape)):
            raise Error(f"{array.dtype}{list(array.shape)} does not fit {self}", "argument")
        np.copyto(self._view(to_overwrite=True).reshape(array.shape), array)

    def _view(self, *, to_overwrite: bool) -> Array:
        self._refuse_forked_child()
        self._memory.wait(to_overwrite)
        raw = np.frombuffer(memoryview(self._memory), np.uint8)
        return raw.view(self._dtype).reshape(self._shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        view = self.numpy()
        return np.array(view, dtype) if copy else np.asarray(view, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        if self._dtype != BFLOAT16:
            return self.numpy().__dlpack__(**options)
        capsule = self.numpy().view(np.uint16).__dlpack__(**options)
        _native.relabel_dlpack(capsule, UNSIGNED, BFLOAT)
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)  # The CPU.

    def __repr__(self) -> str:
        return f"<Buffer {self._dtype}{list(self._shape)}>"
