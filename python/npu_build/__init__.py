"""Build, check and run IRON designs, on an AMD XDNA NPU or on the CPU simulator.

mul = npu_build.load("design.mlir", "mul.cc", backend="sim")
c = mul(a, b)
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:
    # The names load at their first use, so that the command starts without NumPy.
    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            api = importlib.import_module("._api", __name__)
            globals().update({it: getattr(api, it) for it in [*api.__all__, "__all__"]})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return list(__getattr__("__all__"))
