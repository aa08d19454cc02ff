import multiprocessing
import os
from pathlib import Path

import numpy as np
import pytest

import npu_build

REPOSITORY = Path(__file__).parents[2]
DESIGNS = REPOSITORY / "designs"
DATA = REPOSITORY / "tests" / "data"

# It adds 1, unless its first input asks it to crash or never to return.
KERNEL = """#include <stdint.h>
#ifndef STEP
#define STEP 1
#endif
extern "C" void kernel(int32_t *in, int32_t *out) {
  if (in[0] == -1) out[1 << 20] = 0;
  while (*(volatile int32_t *)in == -2) {}
  for (int i = 0; i < 64; ++i) out[i] = in[i] + STEP;
}
"""
CRASH, SPIN = -1, -2


def forked(function):
    """The exit status of a forked child that calls `function`."""
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join()
    return child.exitcode


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["NPU_BUILD_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("NPU_BUILD_BACKEND", None)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A design from `x: int32[4, 64]` to `y`, and its kernel."""
    kernel = tmp_path_factory.mktemp("one core") / "kernel.cc"
    kernel.write_text(KERNEL)
    return DATA / "sim" / "one_core.mlir", kernel


@pytest.fixture
def add_one(files):
    return npu_build.load(*files, backend="sim")


@pytest.fixture(scope="session")
def mul():
    folder = DESIGNS / "eltwise_mul"
    return npu_build.load(folder / "design.mlir", folder / "mul.cc", backend="sim")


@pytest.fixture
def x():
    return np.arange(256, dtype=np.int32).reshape(4, 64)
