"""A design as IRON's users write it, which would compile and launch if Python ran it by itself."""

from pathlib import Path

import numpy as np
from aie import iron
from aie.iron import ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker

SOURCE = """extern "C" void step(int *x, int *y) {
  for (int i = 0; i < 64; i++) y[i] = x[i] + STEP;
}"""


@iron.jit(aiecc_flags=["--opt-level=1"])
def design(x: In, y: Out):
    row = np.ndarray[(64,), np.dtype[np.int32]]
    step = ExternalFunction(
        "step", source_string=SOURCE, arg_types=[row, row], compile_flags=["-DSTEP=7"]
    )
    before, after = ObjectFifo(row, name="before"), ObjectFifo(row, name="after")

    def work(source, sink, kernel):
        kernel(source.acquire(1), sink.acquire(1))
        source.release(1)
        sink.release(1)

    def sequence(a, b, source, sink):
        source.fill(a)
        sink.drain(b, wait=True)

    worker = Worker(work, [before.cons(), after.prod(), step])
    runtime = Runtime(sequence, [row, row, before.prod(), after.cons()])
    return Program(iron.get_current_device(), runtime, workers=[worker]).resolve_program()


design(iron.arange(64, dtype=np.int32, device="npu"), iron.zeros(64, dtype=np.int32, device="npu"))
Path("launched").touch()
