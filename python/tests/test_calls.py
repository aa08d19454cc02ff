import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import CRASH, DATA
from ml_dtypes import bfloat16

import npu_build


class Foreign:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Copying:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array.copy().reshape(-1)


def factors():
    random = np.random.default_rng(0)
    return [random.integers(-8, 8, 65536).astype(bfloat16) for _ in "ab"]


def test_inputs_go_by_position_or_name(mul):
    a, b = factors()
    for c in mul(a, b), mul(b=b, a=a), mul(b, a=a):
        assert c.dtype == bfloat16
        np.testing.assert_array_equal(c, a * b)


def test_a_result_has_the_declared_shape_and_is_the_callers_own(add_one, x):
    first, second = add_one(x.ravel()), add_one(2 * x)
    np.testing.assert_array_equal(first, x + 1, strict=True)
    np.testing.assert_array_equal(second, 2 * x + 1)


@pytest.mark.parametrize(
    "variant",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">i4"),
        lambda x: x.astype(np.uint32),
        memoryview,
        Foreign,
    ],
)
def test_any_layout_gives_the_same_result(add_one, x, variant):
    np.testing.assert_array_equal(add_one(variant(x)), x + 1)


def test_bfloat16_passes_through_dlpack(mul):
    a, b = factors()
    np.testing.assert_array_equal(mul(Foreign(mul.session.upload(a)), b), a * b)


def test_out_takes_an_array_a_tuple_or_names(add_one, x):
    for wrap in lambda y: y, lambda y: (y,), lambda y: {"y": y}:
        wide = np.zeros((4, 128), np.int32)
        y = wide[:, ::2]
        assert add_one(x, out=wrap(y)) is y
        np.testing.assert_array_equal(y, x + 1)
        assert not wide[:, 1::2].any()


def test_out_may_be_the_input(add_one, x):
    add_one(x, out=x)
    assert x[3, 63] == 256


def test_scalars_and_what_a_run_leaves_unwritten():
    program = npu_build.load(DATA / "sim" / "scratchpad.mlir", backend="sim", allow=["undecided"])
    x = np.arange(16, dtype=np.int32)
    program(x, bias=1, start=0, more=3)
    y = program(x, bias=np.int8(2), start=0, more=0)
    assert y.tolist() == [2, 3, 4, 5] + [0] * 12
    y = program(x, bias=0, start=4, more=0, out=np.full(16, 9, np.int32))
    assert y.tolist() == [4, 5, 6, 7] + [9] * 12
    for wrong in 1.5, 1 << 32, 1 << 70, x:
        with pytest.raises(npu_build.Error, match="argument `bias`"):
            program(x, bias=wrong, start=0, more=0)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda f, x: f(x[:2]), "`x` has 128 elements"),
        (lambda f, x: f(np.zeros(512, np.int32)), "`x` has 512 elements"),
        (lambda f, x: f(x.T), r"`x` has the shape \(64, 4\)"),
        (lambda f, x: f(x.astype(np.float32)), r"`x` holds float32.*\.view"),
        (lambda f, x: f(x.tolist()), r"`x` holds int64.*\.astype\(np.int32\)`$"),
        (lambda f, x: f([[1], [1, 2]]), "`x` is not an array"),
        (lambda f, x: f(), "`x` is missing"),
        (lambda f, x: f(x, x), "too many"),
        (lambda f, x: f(z=x), "no argument `z`"),
        (lambda f, x: f(x, y=x), "`y` is an output"),
        (lambda f, x: f(x, out=x[:1]), "`y` has 64 elements"),
        (lambda f, x: f(x, out=np.broadcast_to(x[0], (4, 64))), "`y` cannot be written"),
        (lambda f, x: f(x, out=Copying(x)), "`y` cannot be written"),
        (lambda f, x: f(x, out=(x, x)), "must give 1"),
        (lambda f, x: f(x, out={"x": x}), "no output `x`"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(add_one, x, call, complaint):
    with pytest.raises(npu_build.Error, match=complaint) as raised:
        call(add_one, x)
    assert raised.value.kind == "argument"


def test_floats_of_another_kind_are_refused(mul):
    a, b = factors()
    with pytest.raises(npu_build.Error, match="`b` holds float16.*bfloat16"):
        mul(a, b.astype(np.float16))


def test_a_fault_raises_its_report_and_the_program_goes_on(add_one, x):
    with pytest.raises(npu_build.Error, match="kernel.cc:6") as raised:
        add_one(np.full_like(x, CRASH))
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.kind, copy.findings[0].line, str(copy)) == ("run", 6, str(raised.value))
    np.testing.assert_array_equal(add_one(x), x + 1)


def test_threads_share_a_program(add_one, x):
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda n: add_one(x + n), range(40)))
    assert [int(y[0, 0]) for y in results] == list(range(1, 41))
