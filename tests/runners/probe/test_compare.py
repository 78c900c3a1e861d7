import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from zoowatch_probe.formats.cases import are_identical, read_sets, write_case
from zoowatch_probe.outputs.compare import (
    Mismatch,
    Tolerance,
    compare_layouts,
    compare_outputs,
    largest_error,
)

NAN, INF = float("nan"), float("inf")


def compare(got, want, dtype="float32", rtol=1e-3, atol=1e-5):
    actual, expected = [np.array(got, dtype)], [np.array(want, dtype)]
    compare_outputs(actual, expected, [Tolerance(rtol, atol)])
    return largest_error(actual, expected)


@pytest.mark.parametrize(
    ("got", "want", "dtype"),
    [
        ([1.01], [1], "float32"),
        ([NAN], [1], "float32"),
        ([1], [NAN], "float32"),
        ([1e30], [INF], "float32"),
        ([-INF], [INF], "float32"),
        ([100_001], [100_000], "int32"),
        ([2**62 + 1], [2**62], "int64"),
        ([-128], [127], "int8"),
        ([0], [255], "uint8"),
        (True, False, "bool"),
        ([1 + 1j], [1], "complex64"),
        ([2], [1], ml_dtypes.bfloat16),
        (["a"], ["b"], object),
    ],
)
def test_wrong_values(got, want, dtype):
    with pytest.raises(Mismatch, match=r"^wrong values"):
        compare(got, want, dtype)


def test_values_within_tolerance_give_their_largest_error():
    assert compare([1000.5, NAN, INF], [1000, NAN, INF]) == 0.5
    assert compare([-3], [-1], "int8", atol=2) == 2


def test_shapes_are_never_broadcast_and_dtypes_never_converted():
    with pytest.raises(Mismatch, match=r"^wrong shape"):
        compare([1], 1)
    with pytest.raises(Mismatch, match=r"^wrong shape"):
        compare_layouts([], [np.ones(1)])
    with pytest.raises(Mismatch, match=r"^wrong dtype"):
        compare_layouts([np.ones(1, "float32")], [np.ones(1, "bool")])


_DTYPES = arrays.floating_dtypes(endianness="=") | arrays.integer_dtypes(endianness="=")


@given(arrays.arrays(_DTYPES, arrays.array_shapes(min_dims=0, min_side=0)))
def test_any_array_survives_a_case_file_and_equals_itself(tmp_path_factory, array):
    path = tmp_path_factory.getbasetemp() / "round trip.case"
    other = np.array([1.5], ml_dtypes.bfloat16)
    write_case(path, {}, [{"inputs": [None, [other, array.T]]}])
    ((nothing, sequence),) = (each["inputs"] for each in read_sets(path))
    assert nothing is None
    assert are_identical(sequence, [other, array.T])
