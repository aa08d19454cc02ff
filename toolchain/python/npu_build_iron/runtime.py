"""A tensor and a runtime, as IRON wants them."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from aie.utils.hostruntime import tensor_class
from aie.utils.hostruntime.hostruntime import HostRuntime, HostRuntimeError, KernelResult

from .service import Argument, Memory, Refused, Service


class Transport:
    """IRON's way to move bytes between host and device. A launch sees to that itself."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    @property
    def host_bytes(self) -> Any:
        return self.memory.view()

    def to_device(self, offset: int, size: int) -> None:
        pass

    from_device = handle = to_device


class Tensor(tensor_class.CPUOnlyTensor):  # type: ignore[misc]
    """Lives in memory that the device shares, so a launch copies nothing."""

    DEVICES: ClassVar = ["cpu", "npu"]
    DEFAULT_DEVICE = "npu"
    service: ClassVar[Service]

    def __init__(
        self, shape_or_data: Any, dtype: Any = None, device: str = "npu", **_: Any
    ) -> None:
        data = None
        if not isinstance(shape_or_data, tuple):
            is_array = hasattr(shape_or_data, "shape")
            data = np.asarray(shape_or_data, None if is_array else dtype or np.uint32)
        if dtype is None:
            dtype = np.uint32 if data is None else data.dtype
        self._describe(shape_or_data if data is None else data.shape, dtype, device)
        self._memory, self._offset_bytes = self.service.allocate(self._size), 0
        # IRON's default refers back to the tensor, which would then outlast its last use.
        if storage := getattr(tensor_class, "Storage", None):
            self._storage = storage(Transport(self._memory), self._size, device)
        if data is not None:
            np.copyto(self.data, data)

    def _describe(self, shape: tuple[Any, ...], dtype: Any, device: str) -> None:
        super(tensor_class.CPUOnlyTensor, self).__init__(shape, dtype=dtype, device=device)
        self._shape = tuple(int(it) for it in shape)
        if any(it < 0 for it in self._shape):
            raise ValueError(f"a tensor cannot have the shape {shape}")
        self._size: int = self.size * np.dtype(dtype).itemsize

    def _subview(self, offset: int, shape: tuple[int, ...], dtype: Any) -> Tensor:
        view = object.__new__(type(self))
        view._describe(shape, dtype, self.device)
        view._parent, view._storage = self, self._storage
        view._memory, view._offset_bytes = self._memory, self._offset_bytes + offset
        return view

    @property
    def data(self) -> Any:
        part = self._memory.view()[self._offset_bytes : self._offset_bytes + self._size]
        return part.view(self.dtype).reshape(self._shape)

    @property
    def size(self) -> int:
        """IRON takes `np.size` before each launch, which would otherwise ask for a view."""
        return math.prod(self._shape)


class Result(KernelResult):  # type: ignore[misc]
    def __init__(self, nanoseconds: int, trace_config: Any, is_success: bool) -> None:
        # Scripts divide by the time.
        super().__init__(max(nanoseconds, 1), trace_config)
        self._is_success = is_success

    def is_success(self) -> bool:
        return self._is_success


@dataclass
class Handle:
    program: int


class Runtime(HostRuntime):  # type: ignore[misc]
    def __init__(self, service: Service) -> None:
        self._service = service

    def device(self) -> Any:
        return self._service.device()

    @property
    def npu_str(self) -> str:
        return type(self.device()).__name__[:4].lower()

    def load(self, npu_kernel: Any, **_: Any) -> Handle:
        elf = getattr(npu_kernel, "elf_path", None)
        files = (elf, elf) if elf else (npu_kernel.xclbin_path, npu_kernel.insts_path)
        xclbin, insts = map(os.path.abspath, files)
        try:
            return Handle(self._service.load(xclbin, insts, npu_kernel.kernel_name or ""))
        except Refused as refusal:
            raise HostRuntimeError(str(refusal)) from None

    def run(
        self,
        kernel_handle: Handle,
        args: Any,
        trace_config: Any = None,
        fail_on_error: bool = True,
        *_: Any,
        **__: Any,
    ) -> Result:
        arguments = []
        for index, tensor in enumerate(it for it in args if not callable(it)):
            if not isinstance(tensor, Tensor):
                raise HostRuntimeError(
                    f"argument {index} is of type {type(tensor).__name__}, which the device cannot"
                    " reach: make it with `iron.tensor`, `iron.zeros` or the like"
                )
            tensor.to("npu")
            arguments.append(Argument(tensor._memory, tensor._offset_bytes, tensor._size))
        try:
            return Result(
                self._service.launch(kernel_handle.program, arguments), trace_config, True
            )
        except Refused as refusal:
            if fail_on_error:
                raise HostRuntimeError(str(refusal)) from None
            return Result(0, trace_config, False)

    def cleanup(self) -> None:
        self._service.unload()
