"""Prints a design for C = A B + bias in bf16, with or without a GELU, on the whole array."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import writer as w

# A core's largest tile of C, and the depth of the tiles of A and B. With them it holds 44 KiB.
MAX_ROWS, MAX_COLUMNS, MAX_DEPTH = 32, 64, 64
# The kernel makes two blocks of a row at a time.
COLUMN_STEP = 2 * w.BLOCK
HEIGHT = len(w.CORE_ROWS)
# Each round adds some 4 kB to the instructions.
MAX_ROUNDS = 1024


def gemm(m: int, k: int, n: int, has_bias: bool, has_gelu: bool) -> w.Design:
    design = w.Design("gemm.o")
    if design.columns < HEIGHT:
        w.refuse(f"the product needs {HEIGHT} columns, and {design.device} has {design.columns}")
    w.require_multiple("-M", m, HEIGHT * w.BLOCK)
    w.require_multiple("-K", k, w.BLOCK)
    w.require_multiple("-N", n, HEIGHT * COLUMN_STEP)
    for option, value in ("-M", m), ("-K", k), ("-N", n):
        w.require_at_most(
            option, value, w.MAX_STRIDE // MAX_DEPTH, "a transfer's stride is limited"
        )

    width = max(it for it in range(HEIGHT, design.columns + 1) if n % (it * COLUMN_STEP) == 0)
    rows = w.largest_part(m // HEIGHT, w.BLOCK, MAX_ROWS)
    depth = w.largest_part(k, w.BLOCK, MAX_DEPTH)
    columns = w.largest_part(n // width, COLUMN_STEP, MAX_COLUMNS)
    steps = k // depth

    # The cores of a row share a tile of A, and those of a column a tile of B.
    a_fifos, b_fifos, c_fifos = [], [], []
    for y, row in enumerate(w.CORE_ROWS):
        cores = [(x, row) for x in range(width)]
        a_fifos.append(design.broadcast(f"a{y}", y * width // HEIGHT, cores, (rows, depth)))
    for x in range(width):
        cores = [(x, row) for row in w.CORE_ROWS]
        b_fifos.append(design.broadcast(f"b{x}", x, cores, (depth, columns)))
        c_fifos.append(design.join(f"c{x}", x, (rows, columns)))

    for x in range(width):
        for y, row in enumerate(w.CORE_ROWS):
            a_in, b_in, c_out = a_fifos[y][1], b_fifos[x][1], c_fifos[x][1][y]
            sums = design.buffer("sums", (x, row), (rows, columns), "f32")
            with design.core((x, row)) as core:
                if has_bias:
                    with core.hold(b_in, "Consume") as first:
                        core.call("gemm_start_from_bias", first, sums, rows, columns)
                else:
                    core.call("gemm_start", sums, rows * columns)
                with (
                    core.loop(steps),
                    core.hold(a_in, "Consume") as left,
                    core.hold(b_in, "Consume") as right,
                ):
                    core.call("gemm_add", left, right, sums, rows, depth, columns)
                with core.hold(c_out, "Produce") as out:
                    finish = "gemm_finish_with_gelu" if has_gelu else "gemm_finish"
                    core.call(finish, sums, out, rows * columns)

    a, b, c = w.Memory("a", (m, k)), w.Memory("b", (k, n)), w.Memory("c", (m, n))
    bias = w.Memory("bias", (n,))

    def tasks(top: int, first_column: int) -> list[w.Task]:
        """The transfers for one tile of C on each core."""
        tasks = []
        for y, (fifo, _) in enumerate(a_fifos):
            tiles = a.part((top + y * rows) * k, (steps, depth), (rows, k), (depth, 1))
            tasks.append(w.Task(fifo, [tiles]))
        for x in range(width):
            start = first_column + x * columns
            # A core has only two inputs, so the bias is the first row of one more tile of B.
            ahead = [bias.span(start, columns), b.span(0, (depth - 1) * columns)]
            tiles = b.part(start, (steps, depth * n), (depth, n), (columns, 1))
            tasks.append(w.Task(b_fifos[x][0], [*ahead, tiles] if has_bias else [tiles]))
            result = c.part(top * n + start, (HEIGHT * rows, n), (columns, 1))
            tasks.append(w.Task(c_fifos[x][0], [result], is_output=True))
        return tasks

    tops, lefts = range(0, m, HEIGHT * rows), range(0, n, width * columns)
    most_rows = MAX_ROUNDS // len(lefts) * HEIGHT * rows
    w.require_at_most("-M", m, most_rows, "the instructions would be too long for this -N")
    rounds = [tasks(top, left) for top in tops for left in lefts]
    design.sequence([a, b, bias, c] if has_bias else [a, b, c], rounds)
    return design


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-M", type=w.size, default=64, help="rows of A and C")
    parser.add_argument("-K", type=w.size, default=128, help="columns of A, and rows of B")
    parser.add_argument("-N", type=w.size, default=256, help="columns of B and C")
    parser.add_argument("--bias", action="store_true", help="add a vector to every row")
    parser.add_argument("--gelu", action="store_true", help="apply GELU to the result")
    options = parser.parse_args()
    print(gemm(options.M, options.K, options.N, options.bias, options.gelu))
