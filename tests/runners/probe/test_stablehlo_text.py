"""Which MLIR text counts as StableHLO, and what its function takes and gives."""

import pytest

from zoowatch_probe.formats.reader import NoReference
from zoowatch_probe.formats.stablehlo_text import OtherDialect, read_module

TEXT = """\
// tosa.add is only mentioned here.
module attributes {
  mhlo.num_replicas = 1 : i32} {
  func.func @main(%x: T {a.b = "c.d"}) -> (T {jax.result_info = "result.first"}) {
    BODY
    return %y : T
  }
  func.func @other(%x: tensor<ui8>, %z: tensor<1x0xcomplex<f32>>) -> tensor<ui8> {
    return %x : tensor<ui8>
  }
}
"""


def read(tmp_path, body, function=None, tensor="tensor<2x3xf16>"):
    path = tmp_path / "model.mlir"
    path.write_text(
        TEXT.replace("BODY", body).replace(" T", f" {tensor}").replace("(T", f"({tensor}")
    )
    return read_module(path, function)


@pytest.mark.parametrize(
    "body",
    [
        "%y = stablehlo.abs %x : T",
        "%y = chlo.erf %x : T -> T",
        '%y = "stablehlo.abs"(%x) : (T) -> T',
    ],
)
def test_stablehlo_and_chlo_are_read(tmp_path, body):
    module = read(tmp_path, body)
    assert module.arguments == module.results == [("float16", [2, 3])]


@pytest.mark.parametrize(
    "line",
    [
        "%e = tensor.empty() : T",
        '%e:2 = "acme.split"(%x) : (T) -> (T, T)',
        "check.expect_eq(%x, %x) : T",
    ],
)
def test_one_operation_of_another_dialect_makes_it_other_mlir(tmp_path, line):
    with pytest.raises(OtherDialect):
        read(tmp_path, f"%y = stablehlo.abs %x : T\n{line}")


def test_the_chosen_function_becomes_main(tmp_path):
    module = read(tmp_path, "%y = stablehlo.abs %x : T", "other")
    assert module.arguments == [("uint8", []), ("complex64", [1, 0])]
    assert "@main(%x: tensor<ui8>" in module.text and "@main.aside(" in module.text


def test_a_dynamic_size_is_refused(tmp_path):
    with pytest.raises(NoReference, match="fixed sizes"):
        read(tmp_path, "%y = stablehlo.abs %x : T", tensor="tensor<?xf32>")
