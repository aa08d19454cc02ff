import numpy as np
import pytest
from ml_dtypes import bfloat16

from npu_build import assert_close


def test_a_wider_reference_is_rounded():
    exact = np.linspace(1, 2, 100)
    assert_close(exact.astype(bfloat16), exact, ulps=0)
    with pytest.raises(AssertionError, match="differs"):
        assert_close(exact.astype(bfloat16), exact + 0.1)


def test_the_report_gives_places_by_shape():
    expected = np.arange(12).reshape(3, 4)
    actual = expected.astype(np.int16)
    actual[2, 1] = 0
    with pytest.raises(AssertionError, match=r"c\[2, 1\] is 0, expected 9"):
        assert_close(np.asfortranarray(actual), expected, name="c")


def test_a_margin_is_for_floats():
    assert_close(np.float32([1.0, 2.01]), [1.0, 2.0], rtol=0.01)
    with pytest.raises(AssertionError, match="must be equal"):
        assert_close(np.int32([100]), [101], atol=5)


def test_the_same_bits_with_another_sign_are_not_called_rearranged():
    with pytest.raises(AssertionError, match="cannot hold") as raised:
        assert_close(np.full(4, -1, np.int8), np.full(4, 255, np.uint8))
    assert "another order" not in str(raised.value)


def test_integers_match_whole_floats():
    assert_close(np.array([2, 3]), np.array([2.0, 3.0]))
    with pytest.raises(AssertionError, match="holds integers"):
        assert_close(np.array([2, 3]), np.array([2.0, 3.5]))


def test_an_overflow_matches_nothing():
    with pytest.raises(AssertionError, match="overflowed"):
        assert_close(np.int8([-56]), [200])


@pytest.mark.parametrize("shape", [(3, 2), (5,)])
def test_shapes_must_agree(shape):
    with pytest.raises(AssertionError, match="shape"):
        assert_close(np.zeros((2, 3)), np.zeros(shape))
