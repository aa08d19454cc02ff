"""What each operator should give, for `npu-build test`. All of it is computed in float64."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating]

EPSILON = 1e-5


def gelu(x: Array) -> Array:
    below: Array = np.vectorize(math.erfc)(-x.astype(np.float64) / math.sqrt(2)) / 2
    return x * below


def gemm(a: Array, b: Array, bias: Array | float = 0) -> Array:
    return a.astype(np.float64) @ b + bias


def gemm_with_gelu(a: Array, b: Array, bias: Array) -> Array:
    return gelu(gemm(a, b, bias))


def rms_norm(x: Array, weight: Array) -> Array:
    squares: Array = np.square(x, dtype=np.float64).mean(axis=1, keepdims=True)
    y: Array = x / np.sqrt(squares + EPSILON) * weight
    return y


def rms_norm_of_sum(x: Array, residual: Array, weight: Array) -> Array:
    return rms_norm(x + residual, weight)


def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    return rms_norm(x - x.mean(axis=1, keepdims=True, dtype=np.float64), weight) + bias


def layer_norm_of_sum(x: Array, residual: Array, weight: Array, bias: Array) -> Array:
    return layer_norm(x + residual, weight, bias)


def attention(qkv: Array, mask: Array, heads: int = 4) -> Array:
    length = len(mask)
    q, k, v = qkv.astype(np.float64).reshape(length, 3, heads, -1).transpose(1, 2, 0, 3)
    scores = np.where(mask > 0, q @ k.transpose(0, 2, 1) / math.sqrt(q.shape[2]), -1e30)
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    y: Array = weights / weights.sum(axis=2, keepdims=True) @ v
    return y.transpose(1, 0, 2).reshape(length, -1)


def attention_with_one_head(qkv: Array, mask: Array) -> Array:
    return attention(qkv, mask, heads=1)
