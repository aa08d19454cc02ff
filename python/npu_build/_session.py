"""An open NPU, or the simulator."""

import operator
import os
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, Unpack, cast

from numpy.typing import DTypeLike

from . import _native
from ._arrays import as_array
from ._buffer import Buffer
from ._designs import Kernel, Options, Request, StrPath
from ._findings import Error, check_range, warn
from ._process import ProcessLocal
from ._program import Program

Backend: TypeAlias = Literal["auto", "npu", "xrt", "sim"]

_WANTS_NPU = {"auto": None, "npu": True, "xrt": True, "sim": False}


class Session(ProcessLocal):
    """Where buffers come from and programs are loaded. They may outlive it.

    `backend` defaults to `NPU_BUILD_BACKEND`, or else to `auto`: an NPU if there is one, and the
    simulator if not. `xrt` is the NPU through XRT. `npu` is an index of `devices()`.
    """

    def __init__(self, backend: Backend | None = None, npu: int = 0) -> None:
        super().__init__()
        check_range(npu=npu)
        name = _backend_name(backend)
        self._native, warnings = _native.Session.open(_WANTS_NPU[name], npu, name == "xrt")
        warn(warnings)

    @property
    def backend(self) -> Literal["npu", "sim"]:
        return "npu" if self._native.is_npu() else "sim"

    def load(
        self,
        design: StrPath | None = None,
        *kernels: StrPath | Kernel,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> Program:
        """Checks a design, builds it or takes it from the cache, and loads it.

        `design` is whatever `npu-build run` takes. A call fails after `timeout` seconds.
        """
        check_range(timeout=timeout)
        if timeout == 0:
            raise Error("`timeout` cannot be 0; leave it out to get the usual limit", "usage")
        native, warnings = self._native.load(Request(design, kernels, options), timeout)
        warn(warnings)
        return Program(self, native)

    def alloc(self, shape: int | Sequence[int], dtype: DTypeLike) -> Buffer:
        """A buffer of zeros."""
        lengths = shape if isinstance(shape, Sequence) else [shape]
        return Buffer(self._native, tuple(map(operator.index, lengths)), dtype)

    def upload(self, data: Any) -> Buffer:
        """A buffer with a copy of an array."""
        array = as_array(data)
        buffer = self.alloc(array.shape, array.dtype)
        buffer.write(array)
        return buffer

    def __repr__(self) -> str:
        return f"Session({self.backend!r})"


def _backend_name(backend: str | None) -> Backend:
    name = backend or os.environ.get("NPU_BUILD_BACKEND") or "auto"
    if name not in _WANTS_NPU:
        raise Error(f"there is no back end `{name}`; use `npu`, `xrt`, `sim` or `auto`", "usage")
    return cast(Backend, name)


# One for each back end, so that the programs of `load` can share buffers.
_shared: dict[Backend, Session] = {}
os.register_at_fork(after_in_child=_shared.clear)


def _shared_session(backend: Backend) -> Session:
    if backend not in _shared:
        session = Session(backend)
        chosen = session.backend if backend == "auto" else backend
        _shared[backend] = _shared.setdefault(chosen, session)
    return _shared[backend]


def load(
    design: StrPath | None = None,
    *kernels: StrPath | Kernel,
    backend: Backend | None = None,
    timeout: float | None = None,
    **options: Unpack[Options],
) -> Program:
    """As `Session.load`, on a session that all calls on the same back end share."""
    return _shared_session(_backend_name(backend)).load(
        design, *kernels, timeout=timeout, **options
    )
