"""A loaded design, called as a function."""

import functools
import json
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import Array, shares_memory
from ._buffer import Buffer
from ._findings import Error, warn
from ._parameter import Parameter
from ._process import ProcessLocal

if TYPE_CHECKING:
    from ._session import Session


class Program(ProcessLocal):
    """A design on a device. Threads may share it, and their calls take turns."""

    name: str
    device: str | None
    """What it was built for, such as `npu2`."""
    parameters: tuple[Parameter, ...]
    session: "Session"
    """Where its buffers must come from."""

    def __init__(self, session: "Session", native: _native.Program) -> None:
        super().__init__()
        self.name, self.device, described = json.loads(native.description)
        self.parameters = tuple(map(Parameter._from_json, described))
        self.session = session
        self._native = native
        self._by_name = {it.name: it for it in self.parameters}
        listed = [it for it in self.parameters if it.kind != "trace" and not it._is_fixed]
        self._inputs = [it.name for it in listed if it.direction in ("in", "inout")]
        self._outputs = [it.name for it in listed if it.direction in ("out", "inout")]
        # The device's copy of each argument that comes as an array, with a view of it.
        self._copies: dict[str, tuple[Buffer, Array]] = {}
        self._has_failed = False
        self._lock = threading.Lock()
        self._is_plain = all(
            it.kind == "buffer" and it.direction != "inout" for it in self.parameters
        )
        self._declared = [(it.dtype, it.shape) for it in listed if it.direction == "in"]

    def __call__(self, /, *inputs: Any, out: Any = None, **named: Any) -> Any:
        """Runs the design, and returns its output: a tuple if it has several, `None` if none.

        `inputs` go in order to those that are not named. `out` is an array or a buffer to write
        to, a tuple with one or `None` for each output, or a dictionary of them by name.
        """
        self._refuse_forked_child()
        if out is None and not named and self._is_plain and self._are_as_declared(inputs):
            return self._call_plainly(inputs)
        given, targets = self._bind_inputs(inputs, named), self._bind_outputs(out)
        values: list[_native.Memory | int | float | None] = []
        getters = []
        with self._lock:
            self._drop_failed_copies()
            for parameter in self.parameters:
                value = given.get(parameter.name)
                if parameter.name in targets:
                    buffer, getter = self._prepare_output(parameter, value, targets[parameter.name])
                    values.append(buffer._memory)
                    getters.append(getter)
                elif parameter.kind == "buffer":
                    values.append(self._prepare_input(parameter, value)._memory)
                else:
                    values.append(None if value is None else parameter._number(value))
            warnings = self._run(values)
            results = [getter() for getter in getters]
        warn(warnings)
        return results[0] if len(results) == 1 else tuple(results) or None

    def _are_as_declared(self, inputs: tuple[Any, ...]) -> bool:
        return [type(it) is np.ndarray and (it.dtype, it.shape) for it in inputs] == self._declared

    @functools.cached_property
    def _plain_call(self) -> tuple[list[_native.Memory], list[Array], list[Array]]:
        """The memory of each parameter, and views of the inputs' and of the outputs'."""
        copies = {it.name: self._device_copy(it, it) for it in self.parameters}
        memories = [buffer._memory for buffer, _ in copies.values()]
        return (
            memories,
            [copies[it][1] for it in self._inputs],
            [copies[it][1] for it in self._outputs],
        )

    def _call_plainly(self, inputs: tuple[Array, ...]) -> Any:
        """The usual call, which has nothing to bind or check. A small launch would notice those."""
        with self._lock:
            self._drop_failed_copies()
            memories, sources, outputs = self._plain_call
            for view, array in zip(sources, inputs, strict=True):
                view[...] = array
            for view in outputs:
                view.fill(0)
            warnings = self._run(memories)
            results = [view.copy() for view in outputs]
        if warnings:
            warn(warnings)
        return results[0] if len(results) == 1 else tuple(results) or None

    def _run(self, values: Sequence[_native.Memory | int | float | None]) -> list[dict[str, Any]]:
        try:
            return self._native.run(values)
        except BaseException:
            self._has_failed = True
            raise

    def _drop_failed_copies(self) -> None:
        """Drops the device's copies if the last run failed, since it may still be using them.

        Dropping them waits for that run, so it is left until the next call.
        """
        if self._has_failed:
            self._copies.clear()
            self.__dict__.pop("_plain_call", None)
            self._has_failed = False

    def _bind_inputs(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        for name in named:
            if name not in self._by_name:
                raise self._error(f"`{self.name}` has no argument `{name}`")
            if self._by_name[name].direction == "out":
                raise self._error(f"argument `{name}` is an output; pass it as `out=`")
        left = [name for name in self._inputs if name not in named]
        if len(inputs) > len(left):
            raise self._error(f"the call has {len(inputs) + len(named)} inputs, which is too many")
        named.update(zip(left, inputs, strict=False))
        for name in self._inputs:
            if named.get(name) is None:
                raise self._error(f"argument `{name}` is missing")
        return named

    def _bind_outputs(self, out: Any) -> dict[str, Any]:
        targets = dict.fromkeys(self._outputs)
        if out is None:
            return targets
        if isinstance(out, Mapping):
            for name in out:
                if name not in self._by_name or self._by_name[name].direction in ("in", "unused"):
                    raise self._error(f"`{self.name}` has no output `{name}`")
            return {**targets, **out}
        listed = out if isinstance(out, tuple | list) else [out]
        if len(listed) != len(targets):
            raise self._error(f"`out` must give {len(targets)} outputs, not {len(listed)}")
        return dict(zip(targets, listed, strict=True))

    def _prepare_input(self, parameter: Parameter, value: Any) -> Buffer:
        if value is None:
            return self._device_copy(parameter, parameter)[0]
        data = parameter._data(value)
        if isinstance(data, Buffer):
            return data
        buffer, view = self._device_copy(parameter, data)
        np.copyto(view, data)
        return buffer

    def _prepare_output(
        self, parameter: Parameter, value: Any, target: Any
    ) -> tuple[Buffer, Callable[[], Any]]:
        """The buffer to run on, and a function that gives the result afterwards.

        `value` is the input, if the design reads the argument too.
        """
        source = None if value is None else parameter._data(value)
        if target is None and not isinstance(source, Buffer):
            buffer, view = self._device_copy(parameter, parameter if source is None else source)
            if source is None:
                view.fill(0)
            else:
                np.copyto(view, source)
            return buffer, view.copy

        target = source if target is None else target
        destination = parameter._data(target)
        if isinstance(destination, Buffer):
            if source is not None and source is not destination:
                # Overwriting ends a buffer's failure, so first make sure that the copy will be made.
                array = _sized(parameter, source, destination.nbytes)
                _fill(destination._view(to_overwrite=True), array)
            return destination, lambda: target
        if not (shares_memory(target) and destination.flags.writeable):
            raise parameter._error("cannot be written to; give `out` a writable array")
        buffer, view = self._device_copy(parameter, destination)
        # What the design does not write stays as it was.
        _fill(view, _sized(parameter, destination if source is None else source, view.nbytes))

        def copy_back() -> Any:
            np.copyto(destination, view)
            return target

        return buffer, copy_back

    def _device_copy(self, parameter: Parameter, like: Array | Parameter) -> tuple[Buffer, Array]:
        copy = self._copies.get(parameter.name)
        if copy is None or copy[1].shape != like.shape or copy[1].dtype != like.dtype:
            buffer = self.session.alloc(like.shape, like.dtype)
            copy = self._copies[parameter.name] = buffer, buffer.numpy()
        return copy

    def _error(self, message: str) -> Error:
        return Error(f"{message}\nnote: the program is {self._signature()}", "argument")

    def _signature(self) -> str:
        def listed(names: Iterable[str]) -> str:
            return ", ".join(str(self._by_name[name]) for name in names)

        return f"{self.name}({listed(self._inputs)}) -> ({listed(self._outputs)})"

    def __repr__(self) -> str:
        return f"<Program {self._signature()} on {self.session.backend}>"


def _sized(parameter: Parameter, data: Array | Buffer, nbytes: int) -> Array:
    if data.nbytes != nbytes:
        raise parameter._error(f"has {data.nbytes} bytes, but {nbytes} in `out`")
    return np.asarray(data)


def _fill(view: Array, array: Array) -> None:
    """Gives a view of a whole buffer the bits of `array`."""
    np.copyto(view.reshape(-1).view(array.dtype.newbyteorder("=")).reshape(array.shape), array)
