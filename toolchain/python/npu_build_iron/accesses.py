"""What a script's design depends on."""

from __future__ import annotations

import importlib.util
import os
import sys
from types import FrameType
from typing import Any

from .files import STANDARD_FOLDERS, is_users

STAT = os.stat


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
