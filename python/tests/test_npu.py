"""Runs the tests of on_the_mock.py in a process that has the mock driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import REPOSITORY


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """The environment of a process that sees one npu2."""
    root = tmp_path_factory.mktemp("machine")
    device = root / "sys/class/accel/accel0/device"
    device.mkdir(parents=True)
    (device / "device").write_text("0x17f0\n")
    (device / "driver").symlink_to("amdxdna")
    (root / "dev/accel").mkdir(parents=True)
    (root / "dev/accel/accel0").touch()

    library = root / "mock.so"
    flags = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-U_FORTIFY_SOURCE", "-pthread"]
    sources = (REPOSITORY / "tests/mock-driver").glob("*.c")
    subprocess.run(["cc", *flags, *sources, "-o", library], check=True)
    return os.environ | {"LD_PRELOAD": str(library), "NPU_MOCK_ROOT": str(root)}


@pytest.mark.parametrize("driver", ["", "6.14"], ids=["current", "6.14"])
def test_on_the_mock(machine, driver, tmp_path):
    """The mock also fails the process if anything is misused or leaked."""
    tests = Path(__file__).with_name("on_the_mock.py")
    command = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", tests]
    orders = {"NPU_MOCK": driver, "NPU_MOCK_TRACE": str(tmp_path / "trace")}
    assert subprocess.run(command, env=machine | orders, timeout=300).returncode == 0
