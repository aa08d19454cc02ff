import pytest

import npu_build


def test_a_profile_takes_measured_cycles_and_a_clock(files, x):
    counted = npu_build.profile(*files)
    assert counted.bottleneck.kind == "launch"
    assert counted.details["kernels"][0]["cycles_per_call"] >= 64
    assert str(counted).startswith("bottleneck  the launch")

    slow = npu_build.profile(*files, inputs={"x": x}, clock=1, kernel_cycles={"kernel": 10**6})
    assert (slow.bottleneck.kind, slow.bottleneck.name) == ("core", "kernel on core (0, 2)")
    assert slow.cycles == pytest.approx(4e6, rel=0.01)
    assert slow.seconds == pytest.approx(4e-3, rel=0.02)


def test_cycles_for_an_unknown_kernel_are_refused(files):
    with pytest.raises(npu_build.Error, match="did you mean `kernel`"):
        npu_build.profile(*files, kernel_cycles={"kernal": 5})
