"""The designs of an npu.toml."""

from pathlib import Path
from typing import Unpack

from . import _native
from ._designs import Artifact, CheckResult, Options, StrPath, build, check
from ._program import Program
from ._session import Backend, load


class Project:
    """An npu.toml: the one at `path`, or else the nearest at or above that folder or this one."""

    path: Path
    designs: list[str]

    def __init__(self, path: StrPath | None = None) -> None:
        found, self.designs = _native.design_names(path)
        self.path = found.absolute()

    def load(
        self,
        name: str | None = None,
        *,
        backend: Backend | None = None,
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> Program:
        """Loads the design of this name, or the only one."""
        options["manifest"] = self.path
        return load(name, backend=backend, timeout=timeout, **options)

    def check(self, name: str | None = None, **options: Unpack[Options]) -> CheckResult:
        """Checks the design of this name, or all of them."""
        options["manifest"] = self.path
        return check(name, **options)

    def build(
        self, name: str | None = None, *, out_dir: StrPath | None = None, **options: Unpack[Options]
    ) -> list[Artifact]:
        """Builds the design of this name, or all of them, by default into `build` beside the file."""
        options["manifest"] = self.path
        return build(name, out_dir=out_dir or self.path.parent / "build", **options)

    def __repr__(self) -> str:
        return f"Project({str(self.path)!r})"
