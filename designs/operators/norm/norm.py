"""Prints a design for the layer norm or the RMS norm of each row of a bf16 matrix."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import writer as w

LANES = 32
# The most rows that a core holds: x, the residual and y, once or twice, and the two parameters.
FEWEST_HELD, MOST_HELD = 5, 8


def norm(rows: int, width: int, epsilon: float, is_rms: bool, has_residual: bool) -> w.Design:
    design = w.Design("norm.o")
    row_room = (w.CORE_BYTES - w.STACK_BYTES) // 2
    w.require_multiple("--width", width, LANES)
    w.require_at_most("--width", width, row_room // FEWEST_HELD, "a core holds whole rows")
    if not 1e-30 <= epsilon <= 1e30:
        w.refuse(f"--epsilon must be from 1e-30 to 1e30, not {epsilon}")
    depth = 2 if MOST_HELD * width <= row_room else 1

    x, residual, y = (w.Memory(it, (rows, width)) for it in ("x", "residual", "y"))
    parameters = [w.Memory(it, (width,)) for it in (["weight"] if is_rms else ["weight", "bias"])]
    function = ("rms_norm" if is_rms else "layer_norm") + ("_of_sum" if has_residual else "")

    # One core keeps up with all that a column's shim can send.
    tasks = []
    for column, share in enumerate(w.shares(rows, design.columns)):
        shim, tile = (column, w.SHIM_ROW), (column, w.CORE_ROWS[0])
        x_in = design.fifo(f"x{column}", shim, [tile], (width,), depth=depth)
        # A core has only two inputs, so the parameters come ahead of the residual.
        rest_in = design.fifo(f"rest{column}", shim, [tile], (width,), depth=depth)
        y_out = design.fifo(f"y{column}", tile, [shim], (width,), depth=depth)
        kept = [design.buffer(it.name, tile, (width,), "bf16") for it in parameters]

        with design.core(tile) as core:
            for buffer in kept:
                with core.hold(rest_in, "Consume") as parameter:
                    core.call("norm_keep", parameter, buffer, width)
            with core.loop(len(share)), ExitStack() as held:
                sources = [x_in, rest_in] if has_residual else [x_in]
                terms = [held.enter_context(core.hold(it, "Consume")) for it in sources]
                out = held.enter_context(core.hold(y_out, "Produce"))
                core.call(function, *terms, *kept, out, width, 1 / width, epsilon)

        place = share.start * width, len(share) * width
        rest = [it.span(0, width) for it in parameters]
        tasks += [
            w.Task(rest_in, [*rest, residual.span(*place)] if has_residual else rest),
            w.Task(x_in, [x.span(*place)]),
            w.Task(y_out, [y.span(*place)], is_output=True),
        ]
    design.sequence([*([x, residual] if has_residual else [x]), *parameters, y], [tasks])
    return design


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=w.size, default=32)
    parser.add_argument("--width", type=w.size, default=384, help="the length of a row")
    parser.add_argument("--epsilon", type=float, default=1e-5, help="added to the variance")
    parser.add_argument("--rms", action="store_true", help="subtract no mean, and add no bias")
    parser.add_argument("--residual", action="store_true", help="add a second matrix first")
    options = parser.parse_args()
    print(norm(options.rows, options.width, options.epsilon, options.rms, options.residual))
