"""Tells the user's files from those of Python, IRON and other packages."""

import os
import sys

# Python's own library, and the folder of this package.
STANDARD_FOLDERS = (
    os.path.dirname(os.__file__) + "/",
    os.path.dirname(os.path.dirname(__file__)) + "/",
)


def is_users(file: str) -> bool:
    """Whether a path is the user's own, and not part of Python, IRON or a package."""
    iron = getattr(sys.modules.get("aie"), "__path__", [])
    others = (*STANDARD_FOLDERS, "/proc/", "/sys/", *(f"{folder}/" for folder in iron))
    path = os.path.abspath(file) + "/"
    is_installed = "/site-packages/" in path or "/dist-packages/" in path
    return not file.startswith("<") and not is_installed and not path.startswith(others)
