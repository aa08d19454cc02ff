"""The package's public names."""

from ._buffer import Buffer
from ._compare import assert_close
from ._designs import Artifact, CheckResult, Kernel, Options, build, check
from ._devices import Npu, devices
from ._findings import DesignWarning, Error, Finding
from ._parameter import Parameter
from ._profile import Bottleneck, Profile, profile
from ._program import Program
from ._project import Project
from ._session import Session, load

__all__ = [
    "Artifact",
    "Bottleneck",
    "Buffer",
    "CheckResult",
    "DesignWarning",
    "Error",
    "Finding",
    "Kernel",
    "Npu",
    "Options",
    "Parameter",
    "Profile",
    "Program",
    "Project",
    "Session",
    "assert_close",
    "build",
    "check",
    "devices",
    "load",
    "profile",
]
