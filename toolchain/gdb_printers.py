"""Has gdb show a bfloat16, a vector and an accumulator as numbers."""

import struct
from collections.abc import Iterator
from typing import Any

import gdb


def widened(bits: int) -> float:
    value: float = struct.unpack("<f", struct.pack("<I", bits << 16))[0]
    return float(f"{value:.4g}")


class Bfloat16:
    def __init__(self, value: Any) -> None:
        self.value = value

    def to_string(self) -> str:
        return str(widened(int(self.value["bits"])))


class Lanes:
    def __init__(self, lanes: Any, is_bfloat16: bool) -> None:
        self.lanes, self.is_bfloat16 = lanes, is_bfloat16

    def display_hint(self) -> str:
        return "array"

    def children(self) -> Iterator[tuple[str, Any]]:
        first, last = self.lanes.type.strip_typedefs().range()
        for index in range(first, last + 1):
            lane = self.lanes[index]
            if self.is_bfloat16:
                lane = widened(int(lane))
            # gdb would show a byte as a character.
            elif lane.type.sizeof == 1:
                lane = int(lane)
            yield str(index), lane


def printer(value: Any) -> Bfloat16 | Lanes | None:
    kind = value.type.strip_typedefs().unqualified()
    if (
        "bfloat16" in (kind.tag, value.type.unqualified().name)
        and kind.code == gdb.TYPE_CODE_STRUCT
    ):
        return Bfloat16(value)
    # Vectors, accumulators and Peano's own types all derive from one template.
    while (kind.tag or "").startswith(("aie::", "npu_model::")) and kind.fields():
        first = kind.fields()[0]
        if kind.tag.startswith("npu_model::lanes<"):
            return Lanes(value["cells"], str(kind.template_argument(0)) == "bfloat16")
        if not first.is_base_class:
            break
        kind = first.type.strip_typedefs()
    return None


gdb.pretty_printers.append(printer)
