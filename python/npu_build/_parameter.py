"""What a design expects of each argument."""

import math
import numbers
import operator
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from ._arrays import BFLOAT16, DTYPES, Array, as_array, shapes_agree
from ._buffer import Buffer
from ._findings import Error


@dataclass(frozen=True)
class Parameter:
    """One argument of a design's runtime sequence."""

    name: str
    kind: Literal["buffer", "scalar", "trace"]
    direction: Literal["in", "out", "inout", "unused"]
    dtype: np.dtype[Any]
    """`uint8` for types that NumPy lacks, such as `i4`."""
    shape: tuple[int, ...]
    """As declared. It is flat if the transfers reach further, or if there is no design."""
    _extent: int | None = field(repr=False)
    """How many bytes the transfers reach, if that is known."""
    _is_declared: bool = field(repr=False)
    _is_fixed: bool = field(repr=False)
    """Whether it is a scalar whose value the design was built for."""

    @classmethod
    def _from_json(cls, fields: dict[str, Any]) -> Self:
        dtype, shape = DTYPES[fields["element"]], tuple(fields["shape"])
        elements = -(-fields["bytes"] // dtype.itemsize)
        if fields["kind"] != "scalar" and (not shape or math.prod(shape) != elements):
            shape = (elements,)
        name, kind, direction = fields["name"], fields["kind"], fields["direction"]
        is_declared, is_fixed = bool(fields["type"]), "value" in fields
        return cls(name, kind, direction, dtype, shape, fields["extent"], is_declared, is_fixed)

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}{list(self.shape) if self.shape else ''}"

    def _error(self, what: str) -> Error:
        return Error(f"argument `{self.name}` {what}", "argument")

    def _number(self, value: Any) -> int | float:
        """`value`, for a scalar."""
        is_float = isinstance(value, numbers.Real) or getattr(value, "dtype", None) == BFLOAT16
        if self.dtype.kind not in "iu" and is_float:
            return float(value)
        if not isinstance(value, numbers.Integral):
            raise self._error(
                f"must be a number that suits {self.dtype}, not {type(value).__name__}"
            )
        if not -(1 << 63) <= operator.index(value) < 1 << 64:
            raise self._error(f"is {value}, which does not fit {self.dtype}")
        return operator.index(value)

    def _data(self, value: Any) -> Array | Buffer:
        """`value`, for a buffer."""
        try:
            data = value if isinstance(value, np.ndarray | Buffer) else as_array(value)
        except (BufferError, RuntimeError, TypeError, ValueError) as cause:
            raise self._error(f"is not an array in the host's memory: {cause}") from cause
        if data.dtype != self.dtype:
            self._check_type(data.dtype)
        if data.shape != self.shape:
            self._check_size(data)
        return data

    def _check_type(self, given: np.dtype[Any]) -> None:
        own = self.dtype
        # MLIR's integers have no sign.
        is_alike = given.kind == own.kind != "V" or {given.kind, own.kind} == {"i", "u"}
        is_free = not self._is_declared or self.direction == "unused"
        if given.hasobject or not (is_free or (is_alike and given.itemsize == own.itemsize)):
            name = "ml_dtypes.bfloat16" if own == BFLOAT16 else f"np.{own}"
            remedy = f"convert the values with `.astype({name})`"
            if given.itemsize == own.itemsize:
                remedy += f", or pass their bits with `.view({name})`"
            raise self._error(f"holds {given}, but the design declares {own}; {remedy}")

    def _check_size(self, data: Array | Buffer) -> None:
        wanted = math.prod(self.shape)
        # The runtime checks that such a one is large enough.
        if not self._is_declared or self.direction == "unused" or not wanted:
            return
        if (given := math.prod(data.shape)) != wanted and data.nbytes != self._extent:
            raise self._error(f"has {given} elements, but the design declares {wanted}: {self}")
        if given == wanted and not shapes_agree(data.shape, self.shape):
            raise self._error(
                f"has the shape {data.shape}, but the design declares {self.shape}; "
                "transpose it, or pass it flat"
            )
