"""Finds the line of the user's Python that each line of a design's MLIR comes from."""

from __future__ import annotations


def install() -> None:
    pass


def table(mlir: str | None) -> None:
    return None
