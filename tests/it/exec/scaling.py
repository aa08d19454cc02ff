"""Designs for the double of IRON, and tensors to launch them with."""

from pathlib import Path

import numpy as np
from aie import iron

HERE = Path(__file__).parent
MLIR = (HERE / "scale.mlir").read_text()
RAMP = np.arange(256, dtype=np.int32)
a, b = iron.tensor(RAMP, dtype=np.int32), iron.tensor((256,), dtype=np.int32)


def with_kernel(mlir, factor=2, step=0):
    iron.ExternalFunction(
        "scale", "scale.o", HERE / "scale.cc", [f"-DFACTOR={factor}", f"-DSTEP={step}"]
    )
    return mlir.replace("npu2", type(iron.get_current_device()).__name__.lower())


@iron.jit
def scale(source, result, **options):
    return with_kernel(MLIR, **options)


@iron.jit
def hangs(source, result):
    return with_kernel("\n".join(it for it in MLIR.split("\n") if "metadata = @in" not in it))


def expect(tensor, values):
    np.testing.assert_array_equal(tensor.numpy(), values)
