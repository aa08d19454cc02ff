"""The one way into IRON: replaces its tensors, its runtime and its compiler."""

from __future__ import annotations

import importlib
import math
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import lines
from .patching import iron_modules, optional, replace
from .service import Built, Json, Refused, Service

# The latest `ExternalFunction` for each object and symbol.
FUNCTIONS: dict[tuple[str, str], Any] = {}


def device_named(name: str) -> Any:
    """IRON's device for a name such as `npu2` or `npu1_2col`."""
    devices = importlib.import_module("aie.iron.device")
    family, _, columns = name.upper().removesuffix("COL").partition("_")
    return (getattr(devices, f"{family}Col{columns}", None) or getattr(devices, family))()


def choose_device(options: Any, device: Any) -> None:
    """Sets the `--dev` of a script that uses IRON's own command line."""
    options.dev = "npu2" if type(device).__name__.startswith("NPU2") else "npu"


def install(service: Service) -> bool:
    """Returns whether this IRON has all that a launch must pass through."""
    watch_functions()
    lines.install()
    has_compiler = replace_compile_method(service) or replace_compile_functions(service)
    return replace_runtime(service) and has_compiler


def watch_functions() -> None:
    function = optional("aie.iron", "ExternalFunction")
    if not function:
        return
    construct = function.__init__

    def record(instance: Any, *arguments: Any, **keywords: Any) -> None:
        construct(instance, *arguments, **keywords)
        key = str(instance._object_file_name), instance._name
        FUNCTIONS.pop(key, None)
        FUNCTIONS[key] = instance

    function.__init__ = record


def replace_runtime(service: Service) -> bool:
    try:
        from aie.utils import set_tensor_class

        from .runtime import Runtime, Tensor
    except ImportError:
        return False
    Tensor.service = service
    set_tensor_class(Tensor)
    runtime = Runtime(service)
    for module in iron_modules():
        for name in vars(module).keys() & {"DefaultNPURuntime", "_DefaultNPURuntime"}:
            setattr(module, name, runtime)
    return getattr(sys.modules["aie.utils"], "DefaultNPURuntime", None) is runtime


def replace_compile_method(service: Service) -> bool:
    """For releases from June 2026 on. Their own cache is then neither read nor written."""
    compilable = optional("aie.utils.compile.jit.compilabledesign", "CompilableDesign")
    if not hasattr(compilable, "compile"):
        return False

    def compile(
        design: Any,
        xclbin_path: Any = None,
        inst_path: Any = None,
        elf_path: Any = None,
        full_elf_path: Any = None,
        pdi_path: Any = None,
    ) -> tuple[Path, Path | None]:
        is_full_elf = bool(getattr(design, "full_elf", False) or full_elf_path)
        if not is_full_elf and (xclbin_path or inst_path or elf_path or pdi_path):
            if not (xclbin_path and inst_path):
                raise ValueError("compile() needs both xclbin_path and inst_path, or no path")
        outputs = paths(xclbin_path, inst_path, elf_path, full_elf_path, pdi_path)
        described = describe_compilable(design, is_full_elf)
        try:
            built = service.build(described, outputs)
        except Refused as refusal:
            raise RuntimeError(str(refusal)) from None
        design._kernel_dir = Path(built.folder)
        design._expected_tensor_sizes = expected_sizes(design, built)
        if is_full_elf:
            design._elf_path = Path(outputs.get("full_elf", built.xclbin))
            design._full_elf_kernel_name = full_elf_kernel(described["mlir"])
            return design._elf_path, None
        design._xclbin_path, design._inst_path = Path(built.xclbin), Path(built.insts)
        return design._xclbin_path, design._inst_path

    compilable.compile = compile
    return True


def replace_compile_functions(service: Service) -> bool:
    """For earlier releases, and for scripts that call these themselves."""

    def compile_mlir_module(
        mlir_module: Any,
        insts_path: Any = None,
        pdi_path: Any = None,
        xclbin_path: Any = None,
        **keywords: Any,
    ) -> None:
        elves = keywords.get("elf_path"), keywords.get("full_elf_path")
        design = describe(str(mlir_module), keywords.get("options") or ())
        service.build(design, paths(xclbin_path, insts_path, *elves, pdi_path))

    replace("aie.utils.compile", "compile_external_kernel", lambda _: lambda *_, **__: None)
    return replace("aie.utils.compile", "compile_mlir_module", lambda _: compile_mlir_module)


def paths(xclbin: Any, insts: Any, elf: Any, full_elf: Any, pdi: Any) -> dict[str, str]:
    named = {"xclbin": xclbin, "insts": insts, "elf": elf, "full_elf": full_elf, "pdi": pdi}
    return {kind: os.path.abspath(path) for kind, path in named.items() if path}


def full_elf_kernel(mlir: str) -> str:
    """The first sequence, and its device."""
    sequence = re.search(r"runtime_sequence(?: @(\w+))?", mlir)
    before = mlir[: sequence.start()] if sequence else mlir
    devices = re.findall(r"aie\.device\(\w+\)(?: @(\w+))?", before)
    return f"{devices and devices[-1] or 'main'}:{sequence and sequence[1] or 'sequence'}"


def expected_sizes(design: Any, built: Built) -> list[int] | None:
    """What IRON holds the tensors against: elements or, in later releases, bits. It skips a 0."""
    import numpy as np

    if not built.buffers:
        return None
    try:
        design._expected_tensor_sizes = [1]
        design.validate_tensor_args([np.zeros(1, np.uint8)])
    except RuntimeError:
        return [8 * it["bytes"] for it in built.buffers]
    shapes = (re.match(r"memref<((?:\d+x)+)(?!\?)", it["type"]) for it in built.buffers)
    return [math.prod(map(int, it[1].split("x")[:-1])) if it else 0 for it in shapes]


def describe_compilable(design: Any, is_full_elf: bool) -> Json:
    if hasattr(design, "_generated_for"):
        # The public way prints the module, parses it and prints it again.
        mlir, functions = design._generated_for(full_elf=is_full_elf)
    else:
        mlir = str(design.generate_mlir())
        registered = optional("aie.iron", "ExternalFunction")._instances
        functions = list(registered)
        registered.clear()
    described = describe(mlir, design.aiecc_flags, functions)
    for function in described["functions"]:
        function["flags"] += [f"-I{os.path.abspath(it)}" for it in design.include_paths]
    ready = [describe_object(Path(it)) for it in design.object_files]
    described["functions"] = ready + described["functions"]
    variadic = getattr(design, "variadic_tensor_param", None)
    features = {"dispatch_params": "`DispatchTime` parameters", "insts_only": "`insts_only`"}
    return described | {
        "name": Path(design.generator_name).stem,
        "parameter_names": [it for it in design.tensor_params if it != variadic],
        "cannot_launch": next((v for k, v in features.items() if getattr(design, k, None)), None),
    }


def describe(mlir: str | None, aiecc_flags: Iterable[Any], own: Iterable[Any] = ()) -> Json:
    """A design, as src/tools/python reads it. Without `mlir`, the script has printed that."""
    # Of two functions for one object the last counts, and a set has no lasting order.
    functions = [*FUNCTIONS.values(), *sorted(own, key=lambda it: it._name)]
    linked = (it for it in functions if mlir is None or f'"{it._object_file_name}"' in mlir)
    return {
        "mlir": mlir,
        "aiecc_flags": [str(flag) for flag in aiecc_flags],
        "functions": [describe_function(function) for function in linked],
        "lines": lines.table(mlir),
    }


def describe_function(function: Any) -> Json:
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


def describe_object(file: Path) -> Json:
    """One that is compiled already, and that a `Kernel` names."""
    unnamed: Json = {"symbol": "", "source_symbol": "", "flags": []}
    return unnamed | {"object": file.name, "file": os.path.abspath(file)}
