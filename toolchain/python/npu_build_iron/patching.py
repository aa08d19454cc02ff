"""Finds and replaces what IRON's modules define, in releases that may lack it."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any


def optional(module: str, name: str) -> Any:
    """An attribute of an IRON module, or None if this installation lacks it."""
    try:
        return vars(importlib.import_module(module)).get(name)
    except ImportError:
        return None


def iron_modules() -> list[Any]:
    return [it for name, it in list(sys.modules.items()) if it and name.split(".")[0] == "aie"]


def replace(module: str, name: str, wrap: Callable[[Any], Any]) -> bool:
    """Replaces a function, if there is one, in each of IRON's modules that has imported it."""
    old = optional(module, name)
    if old is None:
        return False
    new = wrap(old)
    for loaded in iron_modules():
        if vars(loaded).get(name) is old:
            setattr(loaded, name, new)
    return True
