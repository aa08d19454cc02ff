"""The comparison of `npu-build run --expect`, as an assertion."""

from typing import Any

import numpy as np

from . import _native
from ._arrays import DTYPES, Array, as_array, shapes_agree
from ._findings import Error, Finding, check_range, warn

_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    ulps: int | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    rel_l2: float | None = None,
    cosine: float | None = None,
    name: str = "output",
) -> None:
    """Raises `AssertionError`, with what is wrong and where, unless `actual` matches `expected`.

    `expected` may have a wider type, and is rounded to `actual`'s. Integers must be equal. A float
    may be `ulps` steps of its type away, or `atol + rtol * abs(expected)`; by default, one step.
    `rel_l2` and `cosine` judge the array as a whole instead, even one of integers.
    """
    __tracebackhide__ = True
    check_range(ulps=ulps, atol=atol, rtol=rtol, rel_l2=rel_l2)
    actual, expected = as_array(actual), as_array(expected)
    if actual.size != expected.size or not shapes_agree(actual.shape, expected.shape):
        raise AssertionError(f"`{name}` has the shape {actual.shape}, expected {expected.shape}")
    if actual.dtype.kind in "iub" and expected.dtype.kind not in "iub":
        if not np.all((np.abs(expected) < 2.0**63) & (expected == np.floor(expected))):
            raise AssertionError(f"`{name}` holds integers, but not every expected value is one")
        expected = expected.astype(np.int64)
    shape = max(actual.shape, expected.shape, key=len)
    limits = ulps, (atol, rtol, rel_l2, cosine)
    found = _native.compare(name, shape, _typed(actual), _typed(expected), limits)
    if any(it["severity"] == "error" for it in found):
        raise AssertionError("\n".join(str(Finding(**it)) for it in found))
    warn(found)


def _typed(array: Array) -> tuple[Array, str]:
    dtype = np.dtype(np.uint8) if array.dtype == np.bool_ else array.dtype.newbyteorder("=")
    if dtype not in _NAMES:
        raise Error(f"an array of {array.dtype} cannot be compared; convert it", "argument")
    return np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8), _NAMES[dtype]
