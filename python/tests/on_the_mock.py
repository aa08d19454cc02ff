"""The NPU's back end. test_npu.py starts these tests on the mock driver."""

import ctypes
import gc
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, forked

import npu_build

SAMPLE = DATA / "samples" / "passthrough_npu2"
TRACE = Path(os.environ["NPU_MOCK_TRACE"])
RAMP = np.arange(1024, dtype=np.int32)


def load_copy(**options):
    return npu_build.load(SAMPLE / "final.xclbin", SAMPLE / "insts.bin", **options)


def order(what):
    ctypes.CDLL(None).npu_mock_control(what.encode())


def assert_is(actual, expected):
    """An xclbin does not say what type its buffers have."""
    np.testing.assert_array_equal(np.asarray(actual).view(np.int32).ravel(), expected)


def test_the_npu_is_listed_and_chosen():
    assert [(it.generation, it.columns) for it in npu_build.devices()] == [("npu2", 8)]
    assert load_copy().session.backend == "npu"


def test_threads_share_a_program():
    inputs = [RAMP + it for it in range(32)]
    with ThreadPoolExecutor(4) as pool:
        for output, expected in zip(pool.map(load_copy(), inputs), inputs, strict=True):
            assert_is(output, expected)


def test_a_buffer_passes_between_programs_however_the_npu_was_chosen():
    first, second = load_copy(backend="auto"), load_copy(backend="npu")
    middle = first.session.alloc(1024, np.int32)
    first(RAMP, out=middle)
    assert_is(second(middle), RAMP)


def test_a_view_follows_the_runs():
    copy = load_copy()
    source, target = copy.session.upload(RAMP), copy.session.alloc(1024, np.int32)
    written, read = source.numpy(), target.numpy()
    for value in 5, 6:
        written[:] = value
        copy(source, out=target)
        assert (read == value).all()


@pytest.mark.skipif(os.environ["NPU_MOCK"] == "6.14", reason="that driver runs no full ELF")
def test_a_full_elf_runs():
    assert_is(npu_build.load(DATA / "samples" / "elf" / "halves.elf")(RAMP), RAMP)


def test_a_failed_run_raises_and_the_next_one_works():
    copy = load_copy()
    order("end timeout")
    with pytest.raises(npu_build.Error) as raised:
        copy(RAMP)
    assert raised.value.kind == "timeout"
    assert_is(copy(RAMP), RAMP)


def time_out(copy, **options):
    """Leaves a run on the NPU, which another thread soon lets end. That needs the GIL."""
    order("hold")
    with pytest.raises(npu_build.Error, match="did not finish"):
        copy(RAMP, **options)
    threading.Timer(0.2, order, ["release"]).start()


def test_a_call_works_after_one_that_timed_out():
    copy = load_copy(timeout=1)
    time_out(copy)
    assert_is(copy(RAMP + 1), RAMP + 1)


def test_other_threads_run_while_a_dropped_program_waits():
    programs = [load_copy(timeout=0.05)]
    time_out(programs[0])
    programs.clear()
    gc.collect()
    assert_is(load_copy()(RAMP), RAMP)


def test_other_threads_run_while_a_dropped_buffer_waits():
    copy = load_copy(timeout=0.05)
    time_out(copy, out=copy.session.alloc(1024, np.int32))
    gc.collect()
    assert_is(load_copy()(RAMP), RAMP)


def test_a_program_outlasts_a_subprocess():
    copy = load_copy()
    subprocess.run(["true"], check=True)
    assert_is(copy(RAMP), RAMP)


def test_what_is_built_takes_no_other_names():
    with pytest.raises(npu_build.Error, match="give `names` with its design"):
        load_copy(names=["source", "target"])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_context_and_buffers_alone():
    programs = [load_copy()]
    programs[0](RAMP)

    def child():
        with pytest.raises(npu_build.Error, match="forked child"):
            programs.pop()(RAMP)
        gc.collect()

    gc.collect()
    TRACE.write_text("")
    assert forked(child) == 0
    assert TRACE.read_text() == ""
    assert_is(programs[0](RAMP), RAMP)
