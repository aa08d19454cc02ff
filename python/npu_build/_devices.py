"""The machine's NPUs."""

import json
from dataclasses import dataclass, fields

from . import _native


@dataclass(frozen=True)
class Npu:
    """An NPU. Its `columns` and `firmware` are `None` if it cannot be opened."""

    index: int
    path: str
    name: str
    pci_address: str
    generation: str | None
    columns: int | None
    firmware: str | None


def devices() -> list[Npu]:
    """The NPUs of this machine. `npu-build doctor` says why one is missing."""
    report = _native.devices()
    listed = json.loads(report)["devices"] if report else []
    return [Npu(*(npu.get(it.name) for it in fields(Npu))) for npu in listed]
