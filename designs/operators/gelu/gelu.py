"""Prints a design for the GELU of each element of a bf16 array."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import writer as w

LANES, MAX_CHUNK = 32, 2048


def gelu(count: int) -> w.Design:
    design = w.Design("gelu.o")
    w.require_multiple("--count", count, LANES)
    chunk = w.largest_part(count, LANES, max(LANES, min(MAX_CHUNK, count // design.columns)))
    x, y = w.Memory("x", (count,)), w.Memory("y", (count,))

    tasks = []
    for column, share in enumerate(w.shares(count // chunk, design.columns)):
        shim, tile = (column, w.SHIM_ROW), (column, w.CORE_ROWS[0])
        x_in = design.fifo(f"x{column}", shim, [tile], (chunk,))
        y_out = design.fifo(f"y{column}", tile, [shim], (chunk,))
        with (
            design.core(tile) as core,
            core.hold(x_in, "Consume") as values,
            core.hold(y_out, "Produce") as out,
        ):
            core.call("gelu", values, out, chunk)
        place = share.start * chunk, len(share) * chunk
        tasks += [w.Task(x_in, [x.span(*place)]), w.Task(y_out, [y.span(*place)], is_output=True)]
    design.sequence([x, y], [tasks])
    return design


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=w.size, default=16384, help="the number of elements")
    print(gelu(parser.parse_args().count))
