"""Naming a design, and checking or building it."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict, Unpack, cast

from . import _native
from ._findings import Finding, warn

StrPath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Kernel:
    """A kernel's file, with options of its own."""

    path: StrPath
    _: KW_ONLY
    defines: Mapping[str, str | float | None] = field(default_factory=dict)
    includes: Sequence[StrPath] = ()
    flags: Sequence[str] = ()
    object: str | None = None
    """The `link_with` name that it serves."""
    prefix: str | None = None
    """Goes before every symbol that it defines."""
    renames: Mapping[str, str] = field(default_factory=dict)

    @property
    def _all_flags(self) -> list[str]:
        return _compiler_flags(self.flags, self.includes, self.defines)


class Options(TypedDict, total=False):
    """What `load`, `check` and `build` take, as the command line's flags of these names do."""

    manifest: StrPath
    defines: Mapping[str, str | float | None]
    includes: Sequence[StrPath]
    kernel_flags: Sequence[str]
    aiecc_flags: Sequence[str]
    script_args: Sequence[StrPath | float]
    device: str
    device_symbol: str
    sequence: str
    names: Sequence[str]
    """For the sequence's arguments, in order."""
    check: bool
    allow: Sequence[str]


class Request:
    """A design and its options, as the extension module reads them."""

    def __init__(
        self, design: StrPath | None, kernels: Sequence[StrPath | Kernel], options: Options
    ) -> None:
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            known = ", ".join(sorted(Options.__optional_keys__))
            raise TypeError(f"there is no option `{unknown[0]}`; there are {known}")
        if any(isinstance(it, list | tuple) for it in (design, *kernels)):
            raise TypeError(
                "give each kernel as an argument of its own, as in `load(design, *kernels)`"
            )
        self.design = design
        self.kernels = [it if isinstance(it, Kernel) else Kernel(it) for it in kernels]
        self.manifest = options.get("manifest")
        self.flags = _compiler_flags(
            options.get("kernel_flags", ()), options.get("includes", ()), options.get("defines", {})
        )
        self.aiecc_flags = _words(options.get("aiecc_flags", ()))
        self.script_args = _words(options.get("script_args", ()))
        self.device = options.get("device")
        self.device_symbol = options.get("device_symbol")
        self.sequence = options.get("sequence")
        names = options.get("names", ())
        self.names = names.replace(",", " ").split() if isinstance(names, str) else _words(names)
        self.check = options.get("check", True)
        self.allow = _words(options.get("allow", ()))


def _words(values: Iterable[StrPath | float]) -> list[str]:
    """A lone string is one word, and not its letters."""
    listed = [values] if isinstance(values, str | os.PathLike) else values
    return [os.fspath(it) if isinstance(it, os.PathLike) else str(it) for it in listed]


def _compiler_flags(
    flags: Sequence[str], includes: Sequence[StrPath], defines: Mapping[str, str | float | None]
) -> list[str]:
    if not isinstance(defines, Mapping):
        raise TypeError('`defines` must be a dictionary, such as {"ROWS": 64}')
    words = _words(flags) + [f"-I{folder or '.'}" for folder in _words(includes)]
    for name, value in defines.items():
        # `True` means nothing to the preprocessor, which would take it for 0.
        text = int(value) if isinstance(value, bool) else value
        words += ["-D", name if value is None else f"{name}={text}"]
    return words


Verdict: TypeAlias = Literal["passed", "undecided", "failed"]


@dataclass(frozen=True)
class CheckResult:
    """What `check` has found. It is true if `npu-build check` would succeed."""

    verdict: Verdict
    passed: bool
    findings: list[Finding]
    summary: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), self.summary.rstrip()])


def check(
    design: StrPath | None = None, *kernels: StrPath | Kernel, **options: Unpack[Options]
) -> CheckResult:
    """Looks for hangs and other faults, with no AMD tool and no device."""
    verdict, passed, findings, summary = _native.check(Request(design, kernels, options))
    return CheckResult(cast(Verdict, verdict), passed, [Finding(**it) for it in findings], summary)


@dataclass(frozen=True)
class Artifact:
    """The files of a build for an NPU. As a path, which `load` takes, it is the record."""

    name: str
    device: str | None
    record: Path
    xclbin: Path | None
    insts: Path | None

    def __fspath__(self) -> str:
        return os.fspath(self.record)


def build(
    design: StrPath | None = None,
    *kernels: StrPath | Kernel,
    out_dir: StrPath | None = None,
    **options: Unpack[Options],
) -> list[Artifact]:
    """Builds for an NPU, into `out_dir` or `build`: an artifact for each design and device."""
    report, warnings = _native.build(Request(design, kernels, options), out_dir)
    warn(warnings)
    return [
        Artifact(
            it["name"],
            it["device"],
            Path(it["record"]),
            it["xclbin"] and Path(it["xclbin"]),
            it["insts"] and Path(it["insts"]),
        )
        for it in json.loads(report)["artifacts"]
    ]
