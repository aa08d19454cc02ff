"""Runs a design's script for its MLIR, and stops it before it compiles or launches anything.

Usage: run_design.py FOLDER DEVICE SCRIPT [ARGUMENT...]

DEVICE may be empty. The findings go to FOLDER/report.json; what the script prints is left alone.
"""

from __future__ import annotations

import importlib
import json
import logging
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

FALLBACK_DEVICE = "npu2"


class Finished(BaseException):
    """Unwinds the script, past its `except Exception`, once it has given its design."""


def optional(module: str, name: str) -> Any:
    """Something of IRON's that this release, or this Python, may not have."""
    try:
        return getattr(importlib.import_module(module), name, None)
    except ImportError:
        return None


def replace(module: str, name: str, wrap: Any) -> None:
    """Replaces a function in each of IRON's modules that has imported it."""
    old = optional(module, name)
    if old is None:
        return
    new = wrap(old)
    for key, loaded in list(sys.modules.items()):
        if key.split(".")[0] == "aie" and getattr(loaded, "__dict__", {}).get(name) is old:
            setattr(loaded, name, new)


class Interception:
    """Stands where IRON's compiler and runtime would."""

    def __init__(self, device: str) -> None:
        self.device_name = device
        self.real_runtime: Any = None
        self.functions: list[Any] = []
        self.report: dict[str, Any] = {}

    def install(self) -> None:
        os.environ.pop("NPU_RUNTIME", None)
        # IRON warns that XRT is missing, which does not matter here.
        logging.getLogger("aie.utils.tensor_factory").setLevel(logging.ERROR)
        self.watch_functions()
        self.keep_tensors_on_the_host()
        replace("aie.utils", "_get_default_npu_runtime", self.runtime)
        replace("aie.utils.hostruntime.cli", "run_design_cli", self.command_line)
        replace("aie.utils.compile", "compile_external_kernel", lambda _: lambda *_, **__: None)
        replace("aie.utils.compile", "compile_mlir_module", lambda _: self.compile_module)
        design = optional("aie.utils.compile.jit.compilabledesign", "CompilableDesign")
        if design:
            design.compile = lambda it, *_, **__: self.finish(it.generate_mlir(), it.aiecc_flags)

    def watch_functions(self) -> None:
        function = optional("aie.iron", "ExternalFunction")
        if not function:
            return
        construct = function.__init__

        def record(instance: Any, *arguments: Any, **keywords: Any) -> None:
            construct(instance, *arguments, **keywords)
            self.functions.append(instance)

        function.__init__ = record

    def keep_tensors_on_the_host(self) -> None:
        base = optional("aie.utils.hostruntime.tensor_class", "CPUOnlyTensor")
        choose = optional("aie.utils", "set_tensor_class")
        if base and choose:
            choose(type("HostTensor", (base,), {"DEVICES": ["cpu", "npu"]}))

    def runtime(self, real: Any) -> Any:
        self.real_runtime = real
        return lambda: self

    def device(self) -> Any:
        """IRON asks its runtime for this when the script has chosen no device."""
        if not self.device_name:
            try:
                return self.real_runtime().device()
            except Exception:  # noqa: BLE001 - no XRT, no NPU and no permission all end here
                self.device_name = self.report["assumed_device"] = FALLBACK_DEVICE
        family, _, columns = self.device_name.upper().removesuffix("COL").partition("_")
        whole = optional("aie.iron.device", family)
        return (optional("aie.iron.device", f"{family}Col{columns}") or whole)()

    def load(self, *_: Any, **__: Any) -> NoReturn:
        """The script wants to run files that were built elsewhere, so it has printed all it will."""
        raise Finished

    load_and_run = run = load

    def cleanup(self) -> None:
        """There is nothing to release."""

    def command_line(self, real: Any) -> Any:
        def print_only(design: Any, options: Any, **keywords: Any) -> NoReturn:
            options.emit_mlir = True
            if self.device_name or getattr(options, "dev", "") is None:
                is_second = type(self.device()).__name__.startswith("NPU2")
                options.dev = "npu2" if is_second else "npu"
            real(design, options, **keywords)
            self.finish(None, getattr(getattr(design, "compilable", design), "aiecc_flags", ()))

        return print_only

    def compile_module(self, mlir_module: Any, *_: Any, **keywords: Any) -> NoReturn:
        self.finish(mlir_module, keywords.get("options") or ())

    def finish(self, module: Any, flags: Any) -> NoReturn:
        if module is not None:
            self.report["mlir"] = str(module)
        self.report["aiecc_flags"] = [str(flag) for flag in flags]
        raise Finished


def describe(function: Any) -> dict[str, Any]:
    source = getattr(function, "_source_file", None)
    includes = [f"-I{os.path.abspath(folder)}" for folder in function._include_dirs]
    return {
        "symbol": function._name,
        "source_symbol": getattr(function, "_original_name", function._name),
        "object": str(function._object_file_name),
        "file": source and os.path.abspath(source),
        "text": getattr(function, "_source_string", None),
        "flags": includes + [str(flag) for flag in function._compile_flags],
    }


def is_users(file: str | None) -> bool:
    """Whether a file of Python is the user's own, and not part of Python, IRON or a package."""
    if not file or not os.path.isfile(file):
        return False
    iron = getattr(sys.modules.get("aie"), "__path__", [])
    others = [os.path.dirname(os.__file__), os.path.dirname(__file__), *iron]
    path = Path(file).absolute()
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not is_installed and not any(path.is_relative_to(folder) for folder in others)


def blame(error: BaseException) -> dict[str, Any]:
    frames = [(it.filename, it.lineno) for it in traceback.extract_tb(error.__traceback__)]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
        text = error.msg
    return {
        "message": f"{type(error).__name__}: {text}",
        "frames": [(file, line) for file, line in reversed(frames) if line and is_users(file)],
    }


def main() -> None:
    folder, device, script, *arguments = sys.argv[1:]
    # An old release would launch what it found in its own cache without compiling anything.
    os.environ["NPU_CACHE_HOME"] = os.environ["IRON_CACHE_HOME"] = f"{folder}/iron"
    sys.argv = [script, *arguments]
    interception = Interception(device)
    report = interception.report
    try:
        interception.install()
        sys.path[0] = os.path.dirname(os.path.realpath(script))
        runpy.run_path(script, run_name="__main__")
    except Finished:
        pass
    except Exception as error:
        report["failure"] = blame(error)
        raise
    finally:
        modules = list(sys.modules.values())
        files = [getattr(module, "__dict__", {}).get("__file__") for module in modules]
        report["files"] = [os.path.abspath(str(file)) for file in files if is_users(file)]
        report["functions"] = [describe(function) for function in interception.functions]
        Path(folder, "report.json").write_text(json.dumps(report), encoding="utf-8")


if __name__ == "__main__":
    main()
