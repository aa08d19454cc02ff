"""What each design should give, for `npu-build test`."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.number]


def passthrough(src: Array) -> Array:
    return src


def eltwise_mul(a: Array, b: Array) -> Array:
    return a * b


def reduce_sum(values: Array) -> Array:
    return values.sum(keepdims=True, dtype=np.int32)


def gemm(a: Array, b: Array) -> Array:
    return a.astype(np.int32) @ b.astype(np.int32)


def softmax(x: Array) -> Array:
    powers: Array = np.exp(x.astype(np.float64))
    return powers / powers.sum(axis=1, keepdims=True)


def blur(image: Array) -> Array:
    wide = np.pad(image.astype(np.int32), ((0, 0), (1, 1)), "edge")
    across = wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:]
    return (across[:-2] + 2 * across[1:-1] + across[2:] + 8) // 16


def clamp(bounds: Array, x: Array) -> Array:
    return np.clip(x, bounds[0], bounds[1])
