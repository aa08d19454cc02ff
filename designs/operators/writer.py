"""Writes the MLIR of the operators, with the standard library alone."""

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from math import prod
from typing import NoReturn

SHIM_ROW, MEMORY_ROW, CORE_ROWS = 0, 1, range(2, 6)
CORE_BYTES = 64 * 1024
STACK_BYTES = 4096
# The kernels' matrices are stored as square blocks with this side.
BLOCK = 8
# The largest stride of a shim's transfer, in bf16 elements.
MAX_STRIDE = 2**21
FOREVER = 2**63 - 1

Tile = tuple[int, int]
# The size and the stride of each dimension, outermost first.
Pattern = Sequence[tuple[int, int]]


def refuse(reason: str) -> NoReturn:
    sys.exit(f"error: {reason}")


def size(text: str) -> int:
    """Reads an option that is a count of something."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def require_multiple(option: str, value: int, step: int) -> None:
    if value % step:
        refuse(f"{option} must be a multiple of {step}; pad {value} to {value + -value % step}")


def require_at_most(option: str, value: int, limit: int, reason: str) -> None:
    if value > limit:
        refuse(f"{option} may be at most {limit}, not {value}, since {reason}")


def largest_part(total: int, step: int, limit: int) -> int:
    """The largest multiple of `step`, up to `limit`, that divides `total`."""
    return max(it for it in range(step, limit + 1, step) if total % it == 0)


def shares(total: int, takers: int) -> list[range]:
    """Cuts `range(total)` as evenly as can be, into no more parts than it has items."""
    parts = min(total, takers)
    return [range(total * i // parts, total * (i + 1) // parts) for i in range(parts)]


def into_blocks(rows: int, columns: int) -> Pattern:
    """Reads a row-major matrix one block after another."""
    outer = [(rows // BLOCK, BLOCK * columns), (columns // BLOCK, BLOCK)]
    return [*outer, (BLOCK, columns), (BLOCK, 1)]


def into_rows(rows: int, columns: int) -> Pattern:
    """Reads a matrix of blocks one row after another."""
    outer = [(rows // BLOCK, BLOCK * columns), (BLOCK, BLOCK)]
    return [*outer, (columns // BLOCK, BLOCK * BLOCK), (BLOCK, 1)]


@dataclass(frozen=True)
class Memory:
    """An argument of the sequence, a core's buffer, or the objects of a FIFO."""

    name: str
    shape: tuple[int, ...]
    element: str = "bf16"

    @property
    def type(self) -> str:
        return f"memref<{'x'.join(map(str, self.shape))}x{self.element}>"

    def part(self, offset: int, *pattern: tuple[int, int]) -> str:
        """A descriptor that moves these elements to or from the array."""
        sizes, strides = ([it[i] for it in pattern] for i in range(2))
        shape = f" sizes = {sizes} strides = {strides}" if len(pattern) > 1 else ""
        return (
            f"aie.dma_bd(%{self.name} : {self.type} offset = {offset} len = {prod(sizes)}{shape})"
        )

    def span(self, offset: int, length: int) -> str:
        return self.part(offset, (length, 1))


@dataclass(frozen=True)
class Counter:
    """The number of a loop's iteration."""

    name: str


@dataclass(frozen=True)
class Task:
    """Descriptors that run one after another, on the shim's end of a FIFO."""

    fifo: Memory
    descriptors: Sequence[str]
    is_output: bool = False


class Text:
    """Lines of MLIR, and names for their values."""

    def __init__(self, depth: int) -> None:
        self.lines: list[str] = []
        self.depth = depth
        self.numbers = count()

    def add(self, line: str) -> None:
        self.lines.append("  " * self.depth + line)

    def define(self, stem: str, operation: str) -> str:
        name = f"{stem}_{next(self.numbers)}"
        self.add(f"%{name} = {operation}")
        return name

    @contextmanager
    def region(self, head: str, tail: str = "") -> Iterator[None]:
        self.add(f"{head} {{")
        self.depth += 1
        yield
        self.depth -= 1
        self.add(f"}}{tail}")


class Core:
    """The program of one core."""

    def __init__(self, text: Text, functions: dict[str, str]) -> None:
        self.text, self.functions = text, functions

    @contextmanager
    def loop(self, times: int) -> Iterator[Counter]:
        start, end, step = (
            self.text.define("index", f"arith.constant {it} : index") for it in (0, times, 1)
        )
        name = f"i_{next(self.text.numbers)}"
        with self.text.region(f"scf.for %{name} = %{start} to %{end} step %{step}"):
            yield Counter(name)

    @contextmanager
    def hold(self, fifo: Memory, port: str) -> Iterator[Memory]:
        view_type = f"!aie.objectfifosubview<{fifo.type}>"
        acquire = f"aie.objectfifo.acquire @{fifo.name}({port}, 1) : {view_type}"
        view = self.text.define("view", acquire)
        access = f"aie.objectfifo.subview.access %{view}[0] : {view_type} -> {fifo.type}"
        yield Memory(self.text.define("object", access), fifo.shape)
        self.text.add(f"aie.objectfifo.release @{fifo.name}({port}, 1)")

    def call(self, function: str, *arguments: Memory | Counter | int | float) -> None:
        names, types = zip(*map(self.operand, arguments), strict=True)
        self.functions[function] = signature = ", ".join(types)
        self.text.add(f"func.call @{function}(%{', %'.join(names)}) : ({signature}) -> ()")

    def operand(self, value: Memory | Counter | int | float) -> tuple[str, str]:
        if isinstance(value, Memory):
            return value.name, value.type
        if isinstance(value, Counter):
            return self.text.define("step", f"arith.index_cast %{value.name} : index to i32"), "i32"
        literal, kind = (f"{value}", "i32") if isinstance(value, int) else (f"{value:.9e}", "f32")
        return self.text.define("number", f"arith.constant {literal} : {kind}"), kind


class Design:
    """A design for the device that npu-build asks for, whose cores link `kernel`."""

    def __init__(self, kernel: str) -> None:
        self.kernel = kernel
        self.device = os.environ.get("NPU_BUILD_DEVICE") or "npu2"
        known = re.fullmatch(r"npu([12])(?:_(\d)col)?", self.device)
        if not known:
            refuse(f"the device must be npu1 or npu2, not {self.device}")
        self.columns = int(known[2] or 4 * int(known[1]))
        self.tiles: set[Tile] = set()
        self.functions: dict[str, str] = {}
        self.storage, self.code = Text(depth=2), Text(depth=2)

    def tile(self, tile: Tile) -> str:
        self.tiles.add(tile)
        return "%tile_{}_{}".format(*tile)

    def buffer(self, name: str, tile: Tile, shape: tuple[int, ...], element: str) -> Memory:
        buffer = Memory("{}_{}_{}".format(name, *tile), shape, element)
        attributes = f'{{sym_name = "{buffer.name}"}}'
        self.storage.add(
            f"%{buffer.name} = aie.buffer({self.tile(tile)}) {attributes} : {buffer.type}"
        )
        return buffer

    def fifo(
        self,
        name: str,
        source: Tile,
        targets: Sequence[Tile],
        shape: tuple[int, ...],
        order: Pattern = (),
        depth: int = 2,
    ) -> Memory:
        fifo = Memory(name, shape)
        dimensions = ", ".join("<size = {}, stride = {}>".format(*it) for it in order)
        start = self.tile(source) + (f" dimensionsToStream [{dimensions}]" if order else "")
        ends = ", ".join(map(self.tile, targets))
        self.storage.add(
            f"aie.objectfifo @{name}({start}, {{{ends}}}, {depth} : i32)"
            f" : !aie.objectfifo<{fifo.type}>"
        )
        return fifo

    def link(self, inputs: Sequence[Memory], outputs: Sequence[Memory]) -> None:
        sides = inputs, outputs
        names = (", ".join(f"@{it.name}" for it in side) for side in sides)
        offsets = (
            [i * prod(it.shape) for i, it in enumerate(side) if len(side) > 1] for side in sides
        )
        self.storage.add("aie.objectfifo.link [{}] -> [{}]({} {})".format(*names, *offsets))

    def broadcast(
        self, name: str, column: int, cores: Sequence[Tile], shape: tuple[int, int]
    ) -> tuple[Memory, Memory]:
        """Sends each matrix to all of `cores`, in blocks. Gives the shim's FIFO, and theirs."""
        memory = column, MEMORY_ROW
        rows = self.fifo(name, (column, SHIM_ROW), [memory], shape)
        blocks = self.fifo(f"{name}_blocks", memory, cores, shape, into_blocks(*shape))
        self.link([rows], [blocks])
        return rows, blocks

    def split(self, name: str, column: int, shape: tuple[int, int]) -> tuple[Memory, list[Memory]]:
        """Gives each core of a column `shape` of a taller matrix, in blocks."""
        memory, tall = (column, MEMORY_ROW), (len(CORE_ROWS) * shape[0], shape[1])
        whole = self.fifo(name, (column, SHIM_ROW), [memory], tall)
        parts = [
            self.fifo(f"{name}_{row}", memory, [(column, row)], shape, into_blocks(*shape))
            for row in CORE_ROWS
        ]
        self.link([whole], parts)
        return whole, parts

    def join(self, name: str, column: int, shape: tuple[int, int]) -> tuple[Memory, list[Memory]]:
        """The reverse of `split`."""
        memory, tall = (column, MEMORY_ROW), (len(CORE_ROWS) * shape[0], shape[1])
        parts = [self.fifo(f"{name}_{row}", (column, row), [memory], shape) for row in CORE_ROWS]
        whole = self.fifo(name, memory, [(column, SHIM_ROW)], tall, into_rows(*shape))
        self.link(parts, [whole])
        return whole, parts

    @contextmanager
    def core(self, tile: Tile) -> Iterator[Core]:
        """A core, which does for ever what it is given here."""
        core, stack = Core(self.code, self.functions), f" {{stack_size = {STACK_BYTES} : i32}}"
        with self.code.region(f"aie.core({self.tile(tile)})", stack):
            with core.loop(FOREVER):
                yield core
            self.code.add("aie.end")

    def sequence(self, arguments: Sequence[Memory], rounds: Sequence[Sequence[Task]]) -> None:
        """Runs each round's tasks. Two rounds are under way at a time, so the array never waits."""
        signature = ", ".join(f"%{it.name} : {it.type}" for it in arguments)
        with self.code.region(f"aie.runtime_sequence({signature})"):
            earlier: list[tuple[str, Task]] = []
            for tasks in [*rounds, []]:
                started = [(self.start(it), it) for it in tasks]
                # Once a round's outputs have arrived, its inputs have left.
                for name, task in sorted(earlier, key=lambda it: not it[1].is_output):
                    self.code.add(f"aiex.dma_{'await' if task.is_output else 'free'}_task(%{name})")
                earlier = started

    def start(self, task: Task) -> str:
        name = f"task_{next(self.code.numbers)}"
        token = " {issue_token = true}" if task.is_output else ""
        with self.code.region(f"%{name} = aiex.dma_configure_task_for @{task.fifo.name}", token):
            for number, descriptor in enumerate(task.descriptors):
                if number:
                    self.code.add(f"aie.next_bd ^bd{number}")
                    self.code.add(f"^bd{number}:")
                self.code.add(descriptor)
            self.code.add("aie.end")
        self.code.add(f"aiex.dma_start_task(%{name})")
        return name

    def __str__(self) -> str:
        text = Text(depth=0)
        with text.region("module"), text.region(f"aie.device({self.device})"):
            for tile in sorted(self.tiles):
                text.add(f"{self.tile(tile)} = aie.tile{tile}")
            text.lines += self.storage.lines
            linked = f'attributes {{link_with = "{self.kernel}"}}'
            for function, signature in self.functions.items():
                text.add(f"func.func private @{function}({signature}) {linked}")
            text.lines += self.code.lines
        return "\n".join(text.lines)
