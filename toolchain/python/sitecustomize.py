"""Python imports this as it starts, since `npu-build exec` has put its folder on PYTHONPATH."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

from npu_build_iron import imports


def run_hidden_module() -> None:
    """Runs the `sitecustomize` that Python would have found without this one."""
    here = os.path.dirname(__file__)
    # The folder may come twice, and an outer `exec` has one of its own.
    later = [it for it in sys.path if it != here and not os.path.isdir(f"{it}/npu_build_iron")]
    spec = PathFinder.find_spec(__name__, later)
    if spec and spec.loader:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


imports.watch()
run_hidden_module()
