import pytest

from zoowatch.zoo.analysis.ir.ir_text import substance

TEXT = 'lv = R.add(x, y)\ngv = R.multiply(lv, R.const(2.0, "float32"))'


@pytest.mark.parametrize(
    "old, new, is_same",
    [
        ("lv", "sum", True),
        ("R.add", "relax.add", True),
        ("\n", "\n# a comment\n", True),
        ("R.add", "R.subtract", False),
        ("2.0", "2.5", False),
        ("float32", "float16", False),
        ("multiply(lv", "multiply(x", False),
    ],
)
def test_names_are_no_substance_but_operators_values_and_data_flow_are(old, new, is_same):
    assert (substance(TEXT) == substance(TEXT.replace(old, new))) == is_same
