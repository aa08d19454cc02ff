"""Findings, and the exception and the warning that carry them."""

import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Literal

_PACKAGE = os.path.dirname(__file__)


@dataclass(frozen=True)
class Finding:
    """What is wrong, where, and what to do about it. It prints as the command line shows it."""

    severity: Literal["note", "warning", "error"]
    code: str | None
    """A stable name, such as `unfilled-fifo`."""
    message: str
    file: str | None
    line: int | None
    column: int | None
    notes: list[str] = field(repr=False, hash=False)
    remedies: list[str] = field(repr=False, hash=False)
    report: str = field(repr=False)

    def __str__(self) -> str:
        return self.report


class Error(Exception):
    """A failure. It prints as the full report."""

    __module__ = "npu_build"

    kind: str
    """As `error` in the command line's JSON, such as `design`, `argument` or `unavailable`."""
    findings: list[Finding]
    """The root cause comes first. It is empty for a plain mistake in a call."""

    def __init__(self, report: str, kind: str, findings: Iterable[dict[str, Any]] = ()) -> None:
        super().__init__(report, kind, findings)
        self.kind = kind
        self.findings = [Finding(**fields) for fields in findings]

    def __str__(self) -> str:
        return str(self.args[0])


def check_range(**numbers: float | None) -> None:
    """Refuses an option that is negative, infinite or NaN."""
    for name, number in numbers.items():
        if number is not None and not 0 <= number < 2**63:
            raise Error(f"`{name}` cannot be {number}; give a finite number, 0 or more", "usage")


class DesignWarning(UserWarning):
    """A warning of a build or of a run."""

    @property
    def finding(self) -> Finding:
        finding: Finding = self.args[0]
        return finding


def warn(findings: Iterable[dict[str, Any]]) -> None:
    """Warns of each finding, at the line that called into this package."""
    for fields in findings:
        frame: FrameType | None = sys._getframe()
        level = 1
        while frame and os.path.dirname(frame.f_code.co_filename) == _PACKAGE:
            frame, level = frame.f_back, level + 1
        warnings.warn(DesignWarning(Finding(**fields)), stacklevel=level)
