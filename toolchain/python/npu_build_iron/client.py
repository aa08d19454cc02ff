"""Builds and launches through `npu-build exec`."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any, NoReturn

from . import hook
from .connection import Connection
from .memory import SharedMemory
from .patching import optional, replace
from .service import Argument, Built, Json, Refused


class Client:
    def __init__(self) -> None:
        self._start()
        os.register_at_fork(after_in_child=self._leave_parent)

    def _start(self) -> None:
        self._connection: Connection | None = None
        self._lock = threading.Lock()
        self._device_name = ""
        # The files' identities and the program's number, by what `load` was given.
        self._loaded: dict[tuple[str, ...], tuple[object, int]] = {}

    def _leave_parent(self) -> None:
        if self._connection:
            self._connection.socket.close()
        self._start()

    @property
    def connection(self) -> Connection:
        """Made when first needed, so a script that only prints MLIR opens no device."""
        with self._lock:
            if not self._connection:
                connection = Connection()
                self._device_name = connection.ask("open", mlir_aie=installation())["device"]
                self._connection = connection
            return self._connection

    def device(self) -> Any:
        return self.connection and hook.device_named(self._device_name)

    def build(self, design: Json, outputs: dict[str, str]) -> Built:
        if feature := design.get("cannot_launch"):
            raise Refused(f"`npu-build exec` cannot launch `{design['name']}`: it has {feature}")
        answer = self.connection.ask("build", design=design, outputs=outputs)
        return Built(answer["folder"], answer["xclbin"], answer["insts"], answer["buffers"])

    def allocate(self, size: int) -> SharedMemory:
        return SharedMemory(self.connection, size)

    def load(self, xclbin: str, insts: str, kernel: str) -> int:
        key, files = (xclbin, insts, kernel), (identity(xclbin), identity(insts))
        if key not in self._loaded or self._loaded[key][0] != files:
            answer = self.connection.ask("load", xclbin=xclbin, insts=insts, kernel=kernel)
            self._loaded[key] = files, answer["program"]
        return self._loaded[key][1]

    def launch(self, program: int, arguments: list[Argument]) -> int:
        connection = self.connection
        if any(it.memory.connection is not connection for it in arguments):
            raise Refused("a tensor was made before this process was forked: make it afterwards")
        described = [
            {
                "memory": it.memory.number,
                "bytes": {"start": it.start, "end": it.start + it.size},
                "has_changed": it.memory.take_may_have_changed(),
            }
            for it in arguments
        ]
        answer = connection.ask("launch", program=program, arguments=described)
        return int(answer["nanoseconds"])

    def unload(self) -> None:
        if self._connection:
            self._connection.ask("unload")


def identity(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def installation() -> str | None:
    """The folder of the mlir-aie that this IRON came with."""
    try:
        return str(optional("aie.utils.config", "root_path")())
    except (TypeError, RuntimeError):
        return None


def refuse(*_: Any, **__: Any) -> NoReturn:
    raise RuntimeError(
        f"`npu-build exec` cannot take the place of the compiler and the runtime of the IRON in"
        f" {os.path.dirname(sys.modules['aie.iron'].__file__ or '')}: it knows those of mlir-aie"
        " from January 2026 on. Install the release that `npu-build setup` does, or a later"
        " npu-build"
    )


def install() -> None:
    if not hook.install(Client()):
        replace("aie.iron", "jit", lambda _: refuse)
        if design := optional("aie.iron", "CallableDesign"):
            design.__call__ = refuse
