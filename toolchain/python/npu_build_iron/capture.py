"""Stops a script at its first design, before it compiles or launches anything."""

from __future__ import annotations

from typing import Any, NoReturn

from . import hook
from .patching import replace
from .service import Json

FALLBACK_DEVICE = "npu2"


class Finished(BaseException):
    """Unwinds the script, past its `except Exception`, once it has given its design."""


class HostMemory:
    def __init__(self, size: int) -> None:
        import numpy as np

        self.bytes = np.zeros(size, np.uint8)

    def view(self) -> Any:
        return self.bytes


class Capture:
    def __init__(self, folder: str, device: str) -> None:
        self.folder = folder
        self.device_name = device
        self.report: Json = {}

    def install(self) -> None:
        hook.install(self)
        hook.replace_compile_functions(self)
        replace("aie.utils.hostruntime.cli", "run_design_cli", self.command_line)

    def device(self) -> Any:
        if not self.device_name:
            try:
                from aie.utils.hostruntime.xrtruntime.hostruntime import XRTHostRuntime

                return XRTHostRuntime().device()
            except Exception:  # noqa: BLE001 - no XRT, no NPU and no permission all end here
                self.device_name = self.report["assumed_device"] = FALLBACK_DEVICE
        return hook.device_named(self.device_name)

    def build(self, design: Json, outputs: dict[str, str]) -> NoReturn:
        # Older releases name files in their cache, which has been moved to our folder.
        is_for_a_launch = all(path.startswith(self.folder) for path in outputs.values())
        self.report.update(
            design=design, launches=is_for_a_launch and not design.get("cannot_launch")
        )
        raise Finished

    def allocate(self, size: int) -> HostMemory:
        return HostMemory(size)

    def load(self, *_: Any) -> NoReturn:
        """The script wants to run files that were built elsewhere, so it has printed all it will."""
        raise Finished

    launch = load

    def unload(self) -> None:
        """Nothing is ever loaded."""

    def command_line(self, real: Any) -> Any:
        def print_only(design: Any, options: Any, **keywords: Any) -> NoReturn:
            other_modes = ("emit_mlir", "xclbin_path", "full_elf_path")
            is_run = not any(getattr(options, it, None) for it in other_modes)
            self.report["launches"] = bool(is_run and keywords.get("run_and_verify"))
            options.emit_mlir = True
            if self.device_name or getattr(options, "dev", "") is None:
                hook.choose_device(options, self.device())
            real(design, options, **keywords)
            compilable = getattr(design, "compilable", design)
            self.report["design"] = hook.describe(None, getattr(compilable, "aiecc_flags", ()))
            self.report["design"]["parameter_names"] = getattr(compilable, "tensor_params", [])
            raise Finished

        return print_only
