"""Prints the nanoseconds that IRON's host side takes, under `npu-build exec` or by itself.

Usage: timed.py start | launch MLIR WORDS ROUNDS
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
from aie import iron
from aie.iron import ExternalFunction, In, ObjectFifo, Out, Program, Runtime, Worker
from aie.utils import DefaultNPURuntime, NPUKernel

ROW = np.ndarray[(64,), np.dtype[np.int32]]
SOURCE = 'extern "C" void step(int *x, int *y) { for (int i = 0; i < 64; i++) y[i] = x[i] + 1; }'


@iron.jit
def design(x: In, y: Out):
    step = ExternalFunction("step", source_string=SOURCE, arg_types=[ROW, ROW])
    before, after = ObjectFifo(ROW, name="before"), ObjectFifo(ROW, name="after")

    def work(source, sink, kernel):
        kernel(source.acquire(1), sink.acquire(1))
        source.release(1)
        sink.release(1)

    def sequence(a, b, source, sink):
        source.fill(a)
        sink.drain(b, wait=True)

    worker = Worker(work, [before.cons(), after.prod(), step])
    runtime = Runtime(sequence, [ROW, ROW, before.prod(), after.cons()])
    return Program(iron.get_current_device(), runtime, workers=[worker]).resolve_program()


def timed(work) -> int:
    began = time.perf_counter_ns()
    work()
    return time.perf_counter_ns() - began


def start() -> int:
    """From the call to the loaded design. A script has opened the device by then, for its tensors."""
    iron.ensure_current_device()
    return timed(lambda: DefaultNPURuntime.load(NPUKernel(*design.compile())))


def launch(mlir: str, words: str, rounds: str) -> int:
    copy = iron.CallableDesign(Path(mlir))
    source, result = iron.arange(int(words), dtype=np.int32), iron.zeros(int(words), dtype=np.int32)
    copy(source, result)
    times = [timed(lambda: copy(source, result)) for _ in range(int(rounds))]
    np.testing.assert_array_equal(result.numpy(), source.numpy())
    return statistics.median_low(times)


print({"start": start, "launch": launch}[sys.argv[1]](*sys.argv[2:]))
