"""What stands behind the hook."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

Json = dict[str, Any]


class Refused(RuntimeError):
    """npu-build could not do what was asked. The text is its full report."""


@dataclass
class Built:
    """A design's files. `folder` is what IRON calls its kernel directory."""

    folder: str
    xclbin: str
    insts: str
    # The `type` of each as the design spells it, and the `bytes` of that type.
    buffers: list[Json]


class Memory(Protocol):
    """The bytes of a tensor."""

    def view(self) -> Any:
        """A flat NumPy array of them."""


@dataclass
class Argument:
    memory: Any
    start: int
    size: int


class Service(Protocol):
    def device(self) -> Any:
        """One of IRON's devices, for a script that has chosen none."""

    def build(self, design: Json, outputs: dict[str, str]) -> Built:
        """`outputs` has the paths that the script wants, by the kind of file."""

    def allocate(self, size: int) -> Memory:
        """So many zero bytes."""

    def load(self, xclbin: str, insts: str, kernel: str) -> int:
        """A number for `launch`. It is asked before every launch."""

    def launch(self, program: int, arguments: list[Argument]) -> int:
        """Returns the nanoseconds that it took."""

    def unload(self) -> None:
        """Each design starts afresh at its next launch."""
