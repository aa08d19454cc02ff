"""Hooks IRON once a program under `npu-build exec` has imported it. Other programs pay nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader, SourcelessFileLoader
from types import ModuleType

# `exec` gives it a value that IRON refuses, so that a Python without this hook cannot go on.
RUNTIME_VARIABLE = "NPU_RUNTIME"


class Watcher:
    """A finder that finds nothing itself, but acts when an import from `aie` has ended."""

    def __init__(self) -> None:
        self.is_importing = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        if self.is_importing or name.partition(".")[0] != "aie":
            return None
        others = (it for it in sys.meta_path if it is not self and hasattr(it, "find_spec"))
        spec = next(filter(None, (it.find_spec(name, path, target) for it in others)), None)
        if spec and isinstance(spec.loader, (SourceFileLoader, SourcelessFileLoader)):
            spec.loader.exec_module = self.execute  # type: ignore[method-assign]
        return spec

    def execute(self, module: ModuleType) -> None:
        loader = module.__spec__ and module.__spec__.loader
        assert loader
        del loader.exec_module
        import logging

        # IRON warns that XRT is missing, which does not matter here.
        logging.getLogger("aie.utils.tensor_factory").setLevel(logging.ERROR)
        refusal = os.environ.pop(RUNTIME_VARIABLE, None)
        was_importing, self.is_importing = self.is_importing, True
        try:
            loader.exec_module(module)
            if not was_importing and ("aie.utils" in sys.modules or "aie.iron" in sys.modules):
                self.hook(module)
        finally:
            self.is_importing = was_importing
            if refusal is not None:
                os.environ[RUNTIME_VARIABLE] = refusal

    def hook(self, imported: ModuleType) -> None:
        from . import client

        # Python does this only afterwards, and the rest of IRON may count on it.
        parent, _, name = imported.__name__.rpartition(".")
        if parent:
            setattr(sys.modules[parent], name, imported)
        client.install()
        stop_watching()


WATCHER = Watcher()


def watch() -> None:
    sys.meta_path.insert(0, WATCHER)


def stop_watching() -> None:
    sys.meta_path[:] = [it for it in sys.meta_path if it is not WATCHER]
