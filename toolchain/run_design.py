"""Runs a design's script for its MLIR, and stops it before it compiles or launches anything.

Usage: run_design.py FOLDER DEVICE SCRIPT [ARGUMENT...]

DEVICE may be empty. The findings go to FOLDER/report.json; what the script prints is left alone.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import logging
import os
import runpy
import sys
import traceback
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

FALLBACK_DEVICE = "npu2"
# Python's own library, and the folder of this file.
STANDARD_FOLDERS = (os.path.dirname(os.__file__) + "/", os.path.dirname(__file__) + "/")
STAT = os.stat


class Finished(BaseException):
    """Unwinds the script, past its `except Exception`, once it has given its design."""


def optional(module: str, name: str) -> Any:
    """An attribute of an IRON module, or None if this installation lacks it."""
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
    """Replaces IRON's compiler and runtime."""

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
        "prefix": getattr(function, "_symbol_prefix", None) or None,
        "object": str(function._object_file_name),
        "file": source and os.path.abspath(source),
        "text": getattr(function, "_source_string", None),
        "flags": includes + [str(flag) for flag in function._compile_flags],
    }


def is_users(file: str) -> bool:
    """Whether a path is the user's own, and not part of Python, IRON or a package."""
    iron = getattr(sys.modules.get("aie"), "__path__", [])
    others = (*STANDARD_FOLDERS, "/proc/", "/sys/", *(f"{folder}/" for folder in iron))
    path = os.path.abspath(file) + "/"
    is_installed = "/site-packages/" in path or "/dist-packages/" in path
    return not file.startswith("<") and not is_installed and not path.startswith(others)


def asked_by_user(through_packages: bool = False) -> bool:
    """Whether the user's code led to this call, through Python's own library and no import."""
    frame: FrameType | None = sys._getframe()
    while frame and "importlib._bootstrap" not in (file := frame.f_code.co_filename):
        is_standard = file.startswith(("<", *STANDARD_FOLDERS)) and "-packages/" not in file
        if not is_standard and is_users(file):
            return True
        if not is_standard and not through_packages:
            return False
        frame = frame.f_back
    return False


def change_time(path: str) -> int | None:
    try:
        return STAT(path).st_ctime_ns
    except (OSError, ValueError):
        return None


class Accesses:
    """Notes the files, modules and variables that the script reads or looks for."""

    def __init__(self) -> None:
        self.is_on = False
        self.read: dict[str, int | None] = {}
        self.written: set[str] = set()
        self.looked_for: set[str] = set()
        self.listed: set[str] = set()
        self.imports: list[tuple[str, list[str]]] = []
        self.variables: set[str] = set()

    def install(self) -> None:
        self.is_on = True
        sys.addaudithook(self.audit)
        sys.meta_path.insert(0, self)
        self.watch_stat()
        self.watch_variables()

    def users_path(self, path: Any) -> str | None:
        if not self.is_on or not isinstance(path, (str, bytes, os.PathLike)):
            return None
        full = os.path.abspath(os.fsdecode(path))
        return full if is_users(full) else None

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (path := self.users_path(arguments[0])):
            if arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
                self.written.add(path)
            elif "importlib._bootstrap" in sys._getframe(1).f_code.co_filename:
                is_cached = "/__pycache__/" in path
                self.note_read(importlib.util.source_from_cache(path) if is_cached else path)
            elif asked_by_user(through_packages=True):
                self.note_read(path)
        elif event == "os.rename" and (path := self.users_path(arguments[1])):
            self.written.add(path)
        elif event in ("os.listdir", "os.scandir") and asked_by_user():
            if path := self.users_path(arguments[0] or "."):
                self.listed.add(path)
        elif event == "subprocess.Popen" and asked_by_user():
            # What another program reads cannot be seen, but its arguments may name it.
            for path in filter(None, map(self.users_path, arguments[1])):
                if change_time(path):
                    self.note_read(path)

    def note_read(self, path: str) -> None:
        if path not in self.written:
            self.read.setdefault(path, change_time(path))

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        """Notes where a module will be looked for, and leaves it to the other finders."""
        self.imports.append((name, [str(folder) for folder in path or sys.path]))

    def watch_stat(self) -> None:
        def stat(path: Any, *arguments: Any, **keywords: Any) -> os.stat_result:
            if (full := self.users_path(path)) and asked_by_user():
                self.looked_for.add(full)
            return STAT(path, *arguments, **keywords)

        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            abilities.add(stat)
        os.stat = stat

    def watch_variables(self) -> None:
        environment: Any = type(os.environ)
        get, iterate = environment.__getitem__, environment.__iter__
        # Copying the whole environment does not count as reading each variable.
        being_copied: set[Any] = set()

        def getitem(mapping: Any, name: Any) -> Any:
            if name in being_copied:
                being_copied.remove(name)
            elif isinstance(name, str) and reader_is_user(sys._getframe(1)):
                self.variables.add(name)
            return get(mapping, name)

        def reader_is_user(frame: FrameType) -> bool:
            if frame.f_back and frame.f_code.co_name in ("get", "getenv", "__contains__"):
                return is_users(frame.f_code.co_filename) or reader_is_user(frame.f_back)
            return is_users(frame.f_code.co_filename)

        def names(mapping: Any) -> Any:
            being_copied.update(iterate(mapping))
            return iterate(mapping)

        environment.__getitem__, environment.__iter__ = getitem, names

    def finish(self) -> dict[str, Any]:
        self.is_on = False
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and is_users(file):
                self.note_read(os.path.abspath(file))
        for name, folders in self.imports:
            self.note_search(name, folders)
        files = {path: time for path, time in self.read.items() if os.path.isfile(path)}
        sought = (self.looked_for | self.read.keys()) - files.keys() - self.written
        missing = {path for path in sought if not os.path.exists(path)}
        changed = {path for path, time in files.items() if time != change_time(path)}
        accesses = {
            "looked_for": missing | set(filter(os.path.isfile, sought)),
            "missing_folders": {it for it in missing if not os.path.splitext(it)[1]},
            "listed": self.listed,
            "variables": self.variables,
            "changed": changed - self.written,
        }
        return {"files": list(files), "accesses": {k: sorted(v) for k, v in accesses.items()}}

    def note_search(self, name: str, folders: list[str]) -> None:
        """A new file may hide one of the user's modules, or stand for one that was missing."""
        module = sys.modules.get(name)
        found = getattr(module, "__dict__", {}).get("__file__")
        if module is not None and not (isinstance(found, str) and is_users(found)):
            return
        for folder in filter(is_users, folders):
            stem = os.path.join(os.path.abspath(folder), name.rpartition(".")[2])
            places = {f"{stem}.py", f"{stem}/__init__.py"}
            self.looked_for |= places
            if found and os.path.abspath(found) in places:
                break


def describe_error(error: BaseException) -> dict[str, Any]:
    frames = [(it.filename, it.lineno) for it in traceback.extract_tb(error.__traceback__)]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
        text = error.msg
    own = [(file, line) for file, line in frames if is_users(file) and os.path.isfile(file)]
    return {
        "message": f"{type(error).__name__}: {text}",
        "frames": [(file, line) for file, line in reversed(own) if line],
    }


def main() -> None:
    folder, device, script, *arguments = sys.argv[1:]
    # An old release would launch what it found in its own cache without compiling anything.
    os.environ["NPU_CACHE_HOME"] = os.environ["IRON_CACHE_HOME"] = f"{folder}/iron"
    sys.argv = [script, *arguments]
    interception = Interception(device)
    report = interception.report
    accesses = Accesses()
    try:
        interception.install()
        sys.path[0] = os.path.dirname(os.path.realpath(script))
        accesses.install()
        runpy.run_path(script, run_name="__main__")
    except Finished:
        pass
    except Exception as error:
        report["failure"] = describe_error(error)
        raise
    finally:
        report.update(accesses.finish())
        report["functions"] = [describe(function) for function in interception.functions]
        Path(folder, "report.json").write_text(json.dumps(report), encoding="utf-8")


if __name__ == "__main__":
    main()
