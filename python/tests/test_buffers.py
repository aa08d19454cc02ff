import gc

import numpy as np
import pytest
from conftest import CRASH
from ml_dtypes import bfloat16

import npu_build


def test_data_stays_on_the_device_between_programs(files, add_one, x):
    add_ten = npu_build.load(*files, backend="sim", defines={"STEP": 10})
    middle = add_one.session.alloc(x.shape, x.dtype)
    assert add_one(add_one.session.upload(x), out=middle) is middle
    np.testing.assert_array_equal(add_ten(middle), x + 11)


def test_a_view_shares_the_memory(add_one, x):
    source, target = add_one.session.upload(x), add_one.session.alloc(256, np.int32)
    written, read = source.numpy(), np.from_dlpack(target)
    for value in 5, 6:
        written[:] = value
        add_one(source, out=target)
        assert (read == value + 1).all()
    assert np.shares_memory(np.asarray(target), read)
    assert not np.shares_memory(np.array(target), read)


def test_a_view_keeps_its_memory(x):
    session = npu_build.Session("sim")
    view = session.upload(x).numpy()[1:]
    others = [session.upload(-x) for _ in range(4)]
    del session, others
    gc.collect()
    np.testing.assert_array_equal(view, x[1:])


def test_one_buffer_serves_two_inputs_but_not_an_output_too(mul):
    a = mul.session.upload(np.full(65536, 3, bfloat16))
    assert (mul(a, a) == 9).all()
    with pytest.raises(npu_build.Error, match="`c` shares its buffer"):
        mul(a, a, out=a)


def test_a_buffer_of_another_session_is_refused(add_one, x):
    with pytest.raises(npu_build.Error, match="`x` is a buffer of another session"):
        add_one(npu_build.Session("sim").upload(x))


def test_the_output_of_a_failed_run_can_only_be_overwritten(add_one, x):
    y = add_one.session.alloc(x.shape, x.dtype)
    with pytest.raises(npu_build.Error):
        add_one(np.full_like(x, CRASH), out=y)
    with pytest.raises(npu_build.Error, match="a run that failed"):
        y.numpy()
    y.write(x)
    np.testing.assert_array_equal(y, x)


@pytest.mark.parametrize(("shape", "dtype"), [(-1, "i4"), (1 << 62, "i4"), (4, object)])
def test_an_impossible_buffer_is_refused(shape, dtype):
    with pytest.raises(npu_build.Error, match="a buffer cannot"):
        npu_build.Session("sim").alloc(shape, dtype)


def test_a_view_does_not_let_a_failed_runs_output_pass(add_one, x):
    middle = add_one.session.alloc(x.shape, x.dtype)
    view = middle.numpy()
    with pytest.raises(npu_build.Error):
        add_one(np.full_like(x, CRASH), out=middle)
    for use in lambda: add_one(middle), middle.numpy:
        with pytest.raises(npu_build.Error, match="output of a run that failed"):
            use()
    add_one(x, out=middle)
    np.testing.assert_array_equal(view, x + 1)
    np.testing.assert_array_equal(add_one(middle), x + 2)


def test_a_refused_call_does_not_let_a_failed_runs_output_pass(files, x, tmp_path):
    design = tmp_path / "in_place.mlir"
    text = files[0].read_text().replace(", %y : memref<4x64xi32>", "")
    design.write_text(text.replace("%y[", "%x["))
    in_place = npu_build.load(design, files[1], backend="sim")
    first, second = (in_place.session.upload(np.full_like(x, CRASH)) for _ in range(2))
    for buffer in first, second:
        with pytest.raises(npu_build.Error):
            in_place(buffer)
    for use in lambda: in_place(first, out=second), second.numpy:
        with pytest.raises(npu_build.Error, match="output of a run that failed"):
            use()


def test_write_takes_a_flat_array_but_not_a_transposed_one(add_one, x):
    buffer = add_one.session.alloc(x.shape, x.dtype)
    buffer.write(x.ravel())
    with pytest.raises(npu_build.Error, match=r"int32\[64, 4\] does not fit"):
        buffer.write(x.T)
    np.testing.assert_array_equal(buffer, x)


def test_bytes_are_an_array_of_uint8():
    buffer = npu_build.Session("sim").upload(b"\1\2\0")
    np.testing.assert_array_equal(buffer.numpy(), np.array([1, 2, 0], np.uint8), strict=True)
