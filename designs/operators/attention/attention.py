"""Prints a design for attention with several heads in bf16, with a mask for padding."""

import argparse
import math
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import writer as w

# The queries that a column takes at a time, and the keys in a tile. The kernel has the same.
QUERIES, KEYS = w.BLOCK * len(w.CORE_ROWS), 32
MAX_LENGTH, MAX_HEAD_SIZE = 512, 128


def attention(length: int, heads: int, size: int) -> w.Design:
    design = w.Design("attention.o")
    w.require_multiple("--length", length, KEYS)
    w.require_multiple("--head-size", size, 2 * w.BLOCK)
    w.require_at_most("--length", length, MAX_LENGTH, "a core holds whole rows of scores")
    w.require_at_most("--head-size", size, MAX_HEAD_SIZE, "a core holds whole keys")
    width, steps = heads * size, length // KEYS
    most_heads = w.MAX_STRIDE // (3 * KEYS * size)
    w.require_at_most("--heads", heads, most_heads, "a transfer's stride is limited")

    jobs = [(head, top) for head in range(heads) for top in range(0, length, QUERIES)]
    scale = math.log2(math.e) / math.sqrt(size)
    fifos = []
    for x in range(min(design.columns, len(jobs))):
        tiles = [(x, row) for row in w.CORE_ROWS]
        q_fifo, q_ins = design.split(f"q{x}", x, (w.BLOCK, size))
        kv_fifo, kv_in = design.broadcast(f"kv{x}", x, tiles, (KEYS, size))
        y_fifo, y_outs = design.join(f"y{x}", x, (w.BLOCK, size))
        fifos.append((q_fifo, kv_fifo, y_fifo))

        for tile, q_in, y_out in zip(tiles, q_ins, y_outs, strict=True):
            scores = design.buffer("scores", tile, (w.BLOCK, length), "f32")
            weights = design.buffer("weights", tile, (w.BLOCK, length), "bf16")
            factors = design.buffer("factors", tile, (w.BLOCK, w.BLOCK), "f32")
            sums = design.buffer("sums", tile, (w.BLOCK, size), "f32")
            with design.core(tile) as core:
                with core.hold(kv_in, "Consume") as first:
                    core.call("attention_start", first, scores, sums, length, size)
                with (
                    core.hold(q_in, "Consume") as queries,
                    core.loop(steps) as step,
                    core.hold(kv_in, "Consume") as keys,
                ):
                    core.call("attention_score", queries, keys, scores, step, size)
                core.call("attention_weigh", scores, weights, factors, length, scale)
                with core.loop(steps) as step, core.hold(kv_in, "Consume") as values:
                    core.call("attention_add", weights, values, sums, step, size)
                with core.hold(y_out, "Produce") as out:
                    core.call("attention_finish", sums, factors, out, size)

    qkv, mask = w.Memory("qkv", (length, 3 * width)), w.Memory("mask", (length,))
    y = w.Memory("y", (length, width))
    # A core has only two inputs, so the mask is the start of one more tile, ahead of the keys.
    filling = KEYS * size - length
    ahead = [mask.span(0, length), *([qkv.span(0, filling)] if filling else [])]
    every_tile = (steps, KEYS * 3 * width), (KEYS, 3 * width), (size, 1)

    rounds = []
    for first_job in range(0, len(jobs), len(fifos)):
        tasks = []
        for (q_fifo, kv_fifo, y_fifo), (head, top) in zip(fifos, jobs[first_job:], strict=False):
            left = head * size
            q = qkv.part(top * 3 * width + left, (QUERIES, 3 * width), (size, 1))
            k, v = (qkv.part(it * width + left, *every_tile) for it in (1, 2))
            result = y.part(top * width + left, (QUERIES, width), (size, 1))
            tasks += [
                w.Task(q_fifo, [q]),
                w.Task(kv_fifo, [*ahead, k, v]),
                w.Task(y_fifo, [result], is_output=True),
            ]
        rounds.append(tasks)
    design.sequence([qkv, mask, y], rounds)
    return design


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=w.size, default=64, help="the number of tokens")
    parser.add_argument("--heads", type=w.size, default=4)
    parser.add_argument("--head-size", type=w.size, default=32)
    options = parser.parse_args()
    print(attention(options.length, options.heads, options.head_size))
