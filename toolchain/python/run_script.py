"""Runs a design's script.

Usage: run_script.py FOLDER DEVICE SCRIPT [ARGUMENT...]

With a FOLDER, it stops the script at its first design, and writes FOLDER/report.json. Without, it
is under `npu-build exec`, and lets the script run to its end. DEVICE may be empty too.
"""

from __future__ import annotations

import ast
import json
import logging
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from npu_build_iron import hook, imports
from npu_build_iron.accesses import Accesses
from npu_build_iron.capture import Capture, Finished
from npu_build_iron.files import is_users
from npu_build_iron.patching import replace


def package_depth(script: Path) -> int:
    """How many folders above the script are packages, if it imports from them."""
    depth = next(n for n, it in enumerate(script.parents) if not (it / "__init__.py").exists())
    outermost = script.parents[depth - 1].name if depth else None
    is_member = False
    for node in ast.walk(ast.parse(script.read_bytes(), script)):
        if isinstance(node, ast.ImportFrom) and node.level:
            is_member, depth = True, max(depth, min(node.level, len(script.parents) - 1))
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            names = [getattr(node, "module", None) or it.name for it in node.names]
            is_member |= any(it.partition(".")[0] == outermost for it in names)
    # A neighbour with the package's name is what `python SCRIPT` would import.
    return depth if is_member and not script.with_name(f"{outermost}.py").exists() else 0


def run(script: str) -> None:
    """As `python SCRIPT` does or, for a module of a package, as `python -m` does."""
    path = Path(script).resolve()
    if depth := package_depth(path):
        sys.path[0] = str(path.parents[depth])
        name = ".".join([*path.parts[-depth - 1 : -1], path.stem])
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = str(path.parent)
        runpy.run_path(script, run_name="__main__")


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


def capture(folder: str, device: str, script: str) -> None:
    # This npu-build may itself be under `exec`.
    imports.stop_watching()
    os.environ.pop(imports.RUNTIME_VARIABLE, None)
    logging.getLogger("aie.utils.tensor_factory").setLevel(logging.ERROR)
    # An old release would launch what it found in its own cache without compiling anything.
    os.environ["NPU_CACHE_HOME"] = os.environ["IRON_CACHE_HOME"] = f"{folder}/iron"
    service, accesses = Capture(folder, device), Accesses()
    report = service.report
    try:
        service.install()
        accesses.install()
        run(script)
    except Finished:
        pass
    except Exception as error:
        report["failure"] = describe_error(error)
        raise
    finally:
        report.update(accesses.finish())
        report.setdefault("design", hook.describe(None, ()))
        Path(folder, "report.json").write_text(json.dumps(report), encoding="utf-8")


def launch(device: str, script: str) -> None:
    def on_device(real: Any) -> Any:
        def command_line(design: Any, options: Any, **keywords: Any) -> None:
            hook.choose_device(options, hook.device_named(device))
            real(design, options, **keywords)

        return command_line

    if device:
        replace("aie.utils.hostruntime.cli", "run_design_cli", on_device)
    run(script)


def main() -> None:
    folder, device, *sys.argv = sys.argv[1:]
    # For scripts that print MLIR without IRON, and so cannot ask it.
    os.environ["NPU_BUILD_DEVICE"] = device
    if folder:
        capture(folder, device, sys.argv[0])
    else:
        launch(device, sys.argv[0])


if __name__ == "__main__":
    main()
