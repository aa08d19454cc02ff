"""Finds the line of the user's Python that each line of a design's MLIR comes from.

Each operation is given that line as its location when it is made. IRON prints a module without
locations, so the module is kept, and printed again with them.
"""

from __future__ import annotations

import functools
import os
import re
import sys
from types import FrameType
from typing import Any

from .files import is_users
from .patching import replace
from .service import Json

Line = tuple[str, int]

# FIFOs, workers and tiles make their operations long after the script has made them.
ORIGIN = "_npu_build_origin"
# The methods that do so, each with its parameter that is the object.
RESOLVERS = {"resolve": "self", "resolve_tile": "tile"}
MAX_MODULES = 4

ALIAS = re.compile(r'^(#loc\d*) = loc\("(.*)":(\d+):\d+\)$', re.MULTILINE)
ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")

is_users_cached = functools.cache(is_users)


class Modules:
    """The modules that were made and printed last, by their text."""

    def __init__(self) -> None:
        self.by_text: dict[str, Any] = {}
        # A module that was only parsed has no lines of the script.
        self.has_new_operations = False

    def note(self, text: str, module: Any) -> None:
        if self.has_new_operations:
            self.has_new_operations = False
            self.by_text.pop(text, None)
            self.by_text = dict([*self.by_text.items(), (text, module)][-MAX_MODULES:])


MODULES = Modules()


def users_line() -> Line | None:
    frame: FrameType | None = sys._getframe(2)
    while frame:
        code = frame.f_code
        if is_users_cached(code.co_filename):
            return code.co_filename, frame.f_lineno
        if code.co_name in RESOLVERS:
            origin: Line | None = getattr(frame.f_locals.get(RESOLVERS[code.co_name]), ORIGIN, None)
            if origin:
                return origin
        frame = frame.f_back
    return None


def install() -> None:
    try:
        from aie import ir
        from aie.iron.device import Tile
        from aie.iron.resolvable import Resolvable
    except ImportError:
        return
    make_operation, print_module = ir.OpView.__init__, ir.Module.__str__

    def make_object(kind: type, *_: Any, **__: Any) -> Any:
        made: Any = object.__new__(kind)
        setattr(made, ORIGIN, users_line())
        return made

    def make_located(operation: Any, *arguments: Any, **keywords: Any) -> None:
        if "loc" in keywords and ir.Context.current and (line := users_line()):
            MODULES.has_new_operations = True
            keywords["loc"] = ir.Location.file(*line, 0)
            # IRON adds most waits by itself, so the transfer says more.
            if arguments[:1] == ("aiex.dma_await_task",):
                task = keywords["operands"][0]
                keywords["loc"] = getattr(task, "owner", task).location
        make_operation(operation, *arguments, **keywords)

    def users_location(*_: Any, **__: Any) -> Any:
        return ir.Context.current and ir.Location.file(*(users_line() or ("", 0)), 0)

    def print_and_keep(module: Any) -> str:
        text: str = print_module(module)
        MODULES.note(text, module)
        return text

    Resolvable.__new__ = Tile.__new__ = staticmethod(make_object)
    ir.OpView.__init__, ir.Module.__str__ = make_located, print_and_keep
    # Its answer is replaced anyway, and takes most of the time of making a small design.
    replace("aie.extras.util", "get_user_code_loc", lambda _: users_location)


def table(mlir: str | None) -> Json | None:
    """For that text or, if the script has printed its design, for the module that it made last."""
    text = mlir or next(reversed(MODULES.by_text), "")
    if text not in MODULES.by_text:
        return None
    located = MODULES.by_text[text].operation.get_asm(enable_debug_info=True)
    lines = [it for it in located.strip().split("\n") if not it.startswith("#loc")]
    if len(lines) != text.strip().count("\n") + 1:
        return None
    places = {name: (file, int(line)) for name, file, line in ALIAS.findall(located)}
    origins: dict[str, list[tuple[int, int]]] = {}
    # An operation's location follows its regions, so a closing brace speaks for an earlier line.
    starts: dict[int, int] = {}
    for number, line in enumerate(lines, 1):
        indent = len(line) - len(line.lstrip())
        if not line.startswith(("}", "^"), indent):
            starts[indent] = number
        if place := places.get(line.rpartition(" loc(")[2][:-1]):
            origins.setdefault(place[0], []).append((starts.get(indent, number), place[1]))
    files = {os.path.abspath(unescaped(file)): pairs for file, pairs in origins.items()}
    own = {file: pairs for file, pairs in files.items() if is_users(file) and os.path.isfile(file)}
    return {"mlir": None if mlir else text, "origins": own}


def unescaped(text: str) -> str:
    def character(escape: re.Match[bytes]) -> bytes:
        return escape[1] if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())

    return ESCAPE.sub(character, text.encode()).decode(errors="replace")
