"""Prints the nanoseconds that IRON's host side takes, under `npu-build exec` or by itself.

Usage: timed.py start | launch MLIR WORDS ROUNDS

The design of `start` is from tests/it/exec, which must be on PYTHONPATH.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
from aie import iron
from aie.utils import DefaultNPURuntime, NPUKernel
from real import right as design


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
