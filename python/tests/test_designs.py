import numpy as np
import pytest
from conftest import DESIGNS

import npu_build


def test_options_reach_the_build(files, x):
    design, kernel = files
    kernel = npu_build.Kernel(kernel, defines={"STEP": 10})
    program = npu_build.load(design, kernel, backend="sim", device="npu1", names=["p", "q"])
    assert (program.device, program(p=x)[0, 0]) == ("npu1", 10)
    assert [(it.name, it.direction) for it in program.parameters] == [("p", "in"), ("q", "out")]
    assert repr(program) == "<Program one_core(p: int32[4, 64]) -> (q: int32[4, 64]) on sim>"


def test_a_project_names_its_designs():
    project = npu_build.Project(DESIGNS / "gemm")
    assert "reduce_sum" in project.designs
    total = project.load("reduce_sum", backend="sim")(np.ones(16384, np.int32))
    assert total.tolist() == [16384]
    assert project.check("passthrough").verdict == "passed"
    with pytest.raises(npu_build.Error, match="several designs"):
        project.load(backend="sim")


def test_check_gives_findings_as_objects(files, tmp_path):
    design, kernel = files
    assert npu_build.check(design, kernel)
    lines = design.read_text().splitlines()
    faulty = tmp_path / "faulty.mlir"
    faulty.write_text("\n".join(it for it in lines if "metadata = @in" not in it))
    result = npu_build.check(faulty, kernel)
    first = result.findings[0]
    assert not result and result.verdict == "failed"
    assert (first.severity, first.code, first.line) == ("error", "unfilled-fifo", 6)
    assert first.remedies and str(first) in str(result)
    with pytest.raises(npu_build.Error) as raised:
        npu_build.load(faulty, kernel, backend="sim")
    assert raised.value.findings[0].code == "unfilled-fifo"


def test_a_warning_points_to_the_call(files, tmp_path, x):
    kernel = tmp_path / "kernel.cc"
    kernel.write_text(files[1].read_text().replace("i < 64", "i < 32"))
    with pytest.warns(npu_build.DesignWarning) as caught:
        npu_build.load(files[0], kernel, backend="sim")(x)
    assert caught[0].filename == __file__ and caught[0].message.finding.severity == "warning"


def test_mistakes_are_named(files):
    with pytest.raises(npu_build.Error, match="missing.mlir"):
        npu_build.load("missing.mlir", backend="sim")
    with pytest.raises(npu_build.Error, match="no back end `gpu`"):
        npu_build.load(*files, backend="gpu")
    with pytest.raises(npu_build.Error, match="npu9"):
        npu_build.check(*files, device="npu9")
    with pytest.raises(TypeError, match="no option `define`"):
        npu_build.check(*files, define={})
    with pytest.raises(TypeError, match="must be a dictionary"):
        npu_build.check(*files, defines="STEP=1")
    with pytest.raises(TypeError, match="an argument of its own"):
        npu_build.check(list(files))
    with pytest.raises(npu_build.Error, match="several flags in one word"):
        npu_build.load(*files, backend="sim", kernel_flags="-O2 -DSTEP=5")


def test_a_number_out_of_range_is_named(files):
    for name, call in {
        "timeout": lambda: npu_build.load(*files, backend="sim", timeout=float("inf")),
        "npu": lambda: npu_build.Session(npu=-1),
        "ulps": lambda: npu_build.assert_close([1.0], [1.0], ulps=-1),
        "kernel_cycles": lambda: npu_build.profile(*files, kernel_cycles={"add": -1}),
    }.items():
        with pytest.raises(npu_build.Error, match=f"`{name}` cannot be"):
            call()
    with pytest.raises(npu_build.Error, match="`timeout` cannot be 0"):
        npu_build.load(*files, backend="sim", timeout=0)


def test_names_may_be_one_string(files):
    program = npu_build.load(*files, backend="sim", names="p, q")
    assert [it.name for it in program.parameters] == ["p", "q"]


@pytest.mark.skipif(bool(npu_build.devices()), reason="this machine has an NPU")
def test_without_an_npu_only_auto_takes_the_simulator():
    assert npu_build.Session().backend == "sim"
    with pytest.raises(npu_build.Error) as raised:
        npu_build.Session("npu")
    assert raised.value.kind == "unavailable"
