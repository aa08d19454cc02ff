"""Prints a design that applies `series` to each of a million numbers. docs/tuning.md tunes it.

Each column takes an equal share of the numbers, and its memory tile deals them out to its cores.
"""

import argparse

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--columns", type=int, default=1)
parser.add_argument("--rows", type=int, default=1, help="the cores of each column")
parser.add_argument("--depth", type=int, default=1, help="the objects of each core's FIFOs")
parser.add_argument("--tile", type=int, default=1024, help="the numbers in an object")
parser.add_argument("--size", type=int, default=1 << 20)
options = parser.parse_args()
if options.size % (options.columns * options.rows * options.tile):
    parser.error("the size must be a multiple of columns * rows * tile")

SHARE = options.size // options.columns
ALL, ROUND, TILE = (
    f"memref<{it}xbf16>" for it in (options.size, options.rows * options.tile, options.tile)
)


def fifo(name: str, source: str, target: str, depth: int, objects: str) -> None:
    print(f"    aie.objectfifo @{name}(%{source}, {{%{target}}}, {depth} : i32)", end=" ")
    print(f": !aie.objectfifo<{objects}>")


def acquire(value: str, name: str, port: str) -> str:
    view = f"!aie.objectfifosubview<{TILE}>"
    return f"""%{value}_view = aie.objectfifo.acquire @{name}({port}, 1) : {view}
        %{value} = aie.objectfifo.subview.access %{value}_view[0] : {view} -> {TILE}"""


def core(place: str) -> None:
    print(f"""    aie.core(%core{place}) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %forever = arith.constant 9223372036854775807 : index
      scf.for %pass = %zero to %forever step %one {{
        {acquire("in", f"x{place}", "Consume")}
        {acquire("out", f"y{place}", "Produce")}
        func.call @series(%in, %out) : ({TILE}, {TILE}) -> ()
        aie.objectfifo.release @x{place}(Consume, 1)
        aie.objectfifo.release @y{place}(Produce, 1)
      }}
      aie.end
    }}""")


def column(index: int) -> None:
    shim, memory = f"shim{index}", f"memory{index}"
    places = [f"{index}_{row}" for row in range(options.rows)]
    for row, name in enumerate([shim, memory, *(f"core{it}" for it in places)]):
        print(f"    %{name} = aie.tile({index}, {row})")
    fifo(f"x{index}", shim, memory, 2, ROUND)
    fifo(f"y{index}", memory, shim, 2, ROUND)
    for place in places:
        fifo(f"x{place}", memory, f"core{place}", options.depth, TILE)
        fifo(f"y{place}", f"core{place}", memory, options.depth, TILE)
    xs, ys = (", ".join(f"@{name}{it}" for it in places) for name in "xy")
    offsets = [row * options.tile for row in range(options.rows) if options.rows > 1]
    print(f"    aie.objectfifo.link [@x{index}] -> [{xs}]([] {offsets})")
    print(f"    aie.objectfifo.link [{ys}] -> [@y{index}]({offsets} [])")
    for place in places:
        core(place)


print("module {\n  aie.device(npu2) {")
print(f'    func.func private @series({TILE}, {TILE}) attributes {{link_with = "series.o"}}')
for index in range(options.columns):
    column(index)
print(f"    aie.runtime_sequence(%x : {ALL}, %y : {ALL}) {{")
for index in range(options.columns):
    for number, name in enumerate("xy"):
        pattern = f"[0, 0, 0, {index * SHARE}][1, 1, 1, {SHARE}][0, 0, 0, 1]"
        print(f"      aiex.npu.dma_memcpy_nd(%{name}{pattern})", end=" ")
        print(f"{{id = {number} : i64, metadata = @{name}{index}}} : {ALL}")
for index in range(options.columns):
    print(f"      aiex.npu.dma_wait {{symbol = @y{index}}}")
print("    }\n  }\n}")
