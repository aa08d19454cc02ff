"""Signals, threads, forks and the command."""

import _thread
import copy
import faulthandler
import json
import multiprocessing
import pickle
import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from conftest import DESIGNS, SPIN, forked

import npu_build

COMMAND = Path(sys.executable).with_name("npu-build")


def interrupt_soon():
    """The timer's thread needs the GIL to do so."""
    # A shell makes its background jobs ignore SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, _thread.interrupt_main).start()


def test_ctrl_c_stops_a_run_and_the_program_goes_on(files, x):
    program = npu_build.load(*files, backend="sim", timeout=3600)
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        program(np.full_like(x, SPIN))
    np.testing.assert_array_equal(program(x), x + 1)


def test_ctrl_c_stops_a_build(files, tmp_path, monkeypatch):
    compiler = tmp_path / "g++"
    compiler.write_text('#!/bin/sh\ncase "$*" in *kernel.cc*) sleep 3600; esac\nexec g++ "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        npu_build.load(*files, backend="sim")


def test_a_run_can_time_out(files, x):
    with pytest.raises(npu_build.Error) as raised:
        npu_build.load(*files, backend="sim", timeout=0.2)(np.full_like(x, SPIN))
    assert raised.value.kind == "timeout"


def first_result(files, x):
    return npu_build.load(*files, backend="sim")(x)[0, 0]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_loads_for_itself(files, add_one, x):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(first_result, (files, x + 5)) == 6
    assert add_one(x)[0, 0] == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_cannot_use_what_its_parent_loaded(add_one, x):
    buffer, result = add_one.session.upload(x), add_one(x)

    def child():
        for use in lambda: add_one(x), lambda: add_one(buffer), buffer.numpy:
            with pytest.raises(npu_build.Error, match="forked child"):
                use()
        np.testing.assert_array_equal(result, x + 1)

    assert forked(child) == 0
    np.testing.assert_array_equal(add_one(buffer), x + 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_inherited_view_never_shows_the_childs_own_data(add_one, x):
    view = add_one.session.upload(x).numpy()

    def child():
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        session = npu_build.Session("sim")
        buffers = [session.upload(x) for _ in range(200)]
        np.array_equal(view, buffers[0])

    assert forked(child) == -signal.SIGSEGV


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.copy, copy.deepcopy])
def test_pickling_and_copying_say_what_to_do(add_one, x, duplicate):
    for thing in add_one, add_one.session, add_one.session.upload(x):
        with pytest.raises(TypeError, match="load the design in each process"):
            duplicate(thing)


def test_the_command_is_installed():
    run = [COMMAND, "run", DESIGNS / "eltwise_mul", "--backend", "sim", "--json"]
    assert json.loads(subprocess.run(run, capture_output=True, check=True).stdout)["passed"]
    assert subprocess.run([COMMAND, "check", "--nonsense"], capture_output=True).returncode == 2
    assert subprocess.run([COMMAND, "check", "missing.mlir"], capture_output=True).returncode == 1


def test_the_command_starts_without_numpy():
    code = "import sys, npu_build.__main__; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
