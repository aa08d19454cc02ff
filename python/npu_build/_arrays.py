"""NumPy's view of other libraries' arrays, and of the designs' types."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _native

Array: TypeAlias = NDArray[Any]

BFLOAT16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
DTYPES: dict[str, np.dtype[Any]] = {
    "bf16": BFLOAT16,
    **{f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
}

# DLPack's type codes.
UNSIGNED = 1
BFLOAT = 4


class _AsIntegers:
    """A DLPack producer whose bfloat16 elements pass as uint16, which NumPy takes."""

    def __init__(self, tensor: Any) -> None:
        self.__dlpack_device__ = tensor.__dlpack_device__
        self._tensor = tensor
        self.was_bfloat16 = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._tensor.__dlpack__(**options)
        self.was_bfloat16 = _native.relabel_dlpack(capsule, BFLOAT, UNSIGNED)
        return capsule


def as_array(value: Any) -> Array:
    """A view of `value`'s own memory, wherever it can have one."""
    if type(value) is bytes:
        return np.frombuffer(value, np.uint8)  # `asarray` would take it for a string.
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    producer = _AsIntegers(value)
    array: Array = np.from_dlpack(producer)
    return array.view(BFLOAT16) if producer.was_bfloat16 else array


def shares_memory(value: Any) -> bool:
    """Whether `as_array` is sure to give a view of it."""
    if isinstance(value, np.ndarray) or hasattr(value, "__dlpack__"):
        return True
    try:
        memoryview(value).release()
    except TypeError:
        return False
    return True


def shapes_agree(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether arrays of one size may stand for each other: a transposed one may not."""
    one, other = (tuple(it for it in shape if it != 1) for shape in (one, other))
    return one == other or len(one) != len(other)
