"""Reads StableHLO text for Relax's frontend, which takes a module of jaxlib's MLIR bindings."""

from __future__ import annotations

from typing import Any

from zoowatch_probe.adapter import ModelFile, Skip
from zoowatch_probe.formats.reader import NoReference
from zoowatch_probe.formats.stablehlo_text import read_module


def read_stablehlo(model: ModelFile) -> Any:
    """Parse `model` with jaxlib. What that refuses has not reached TVM, and so raises Skip."""
    from jax.interpreters import mlir

    try:
        text = read_module(model.path, model.entry).text
    except NoReference as error:
        raise Skip(f"TVM does not get this model: {error}.") from error
    try:
        module = mlir.ir.Module.parse(text, mlir.make_ir_context())
    except mlir.ir.MLIRError as error:
        raise Skip(f"The build's jaxlib cannot read the file: {error}"[:1000]) from error
    if mlir.ir.StringAttr(module.body.operations[0].attributes["sym_name"]).value != "main":
        raise Skip("TVM's StableHLO frontend converts only the first function of a file.")
    return module
