"""How long a design must take on an NPU at least, and why."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack

import numpy as np

from . import _native
from ._designs import Kernel, Options, StrPath
from ._findings import check_range
from ._session import Session


@dataclass(frozen=True)
class Bottleneck:
    """The part that is busy for longest."""

    name: str
    kind: Literal["core", "stream", "memory", "launch"]
    seconds: float


@dataclass(frozen=True)
class Profile:
    """A lower bound on the time of one launch. It prints as `npu-build profile` does."""

    cycles: int
    """The array's."""
    seconds: float
    """Those cycles, and the launch."""
    bottleneck: Bottleneck
    advice: list[str]
    details: dict[str, Any] = field(repr=False)
    """All its figures, under the keys of `npu-build profile --json`."""
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text.rstrip()


class _ProfilingSession(Session):
    def __init__(self, clock: float | None, kernel_cycles: Mapping[str, int]) -> None:
        for cycles in kernel_cycles.values():
            check_range(kernel_cycles=cycles)
        self._native = _native.Session.profiling(clock, dict(kernel_cycles))


def profile(
    design: StrPath | None = None,
    *kernels: StrPath | Kernel,
    inputs: Mapping[str, Any] | None = None,
    clock: float | None = None,
    kernel_cycles: Mapping[str, int] | None = None,
    timeout: float | None = None,
    **options: Unpack[Options],
) -> Profile:
    """Runs a design once on the simulator, and counts its work.

    `inputs` are arrays and scalars by name; a buffer that is left out holds ones. `clock` is in
    GHz. `kernel_cycles` gives the measured cycles of a call, by the kernel's name.
    """
    session = _ProfilingSession(clock, kernel_cycles or {})
    program = session.load(design, *kernels, timeout=timeout, **options)
    ones = {
        it.name: np.ones(it.shape, it.dtype)
        for it in program.parameters
        if it.kind == "buffer" and it.direction in ("in", "inout")
    }
    program(**{**ones, **(inputs or {})})
    described, text = program._native.profile()
    details = json.loads(described)
    bottleneck = Bottleneck(**details["bottleneck"])
    return Profile(
        details["cycles"], details["seconds"], bottleneck, details["advice"], details, text
    )
