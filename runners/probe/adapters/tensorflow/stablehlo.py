"""StableHLO text as a model for the build's XLA."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from zoowatch_probe.adapter import ModelFile, Program, Skip
from zoowatch_probe.adapters.tensorflow.models import Binder
from zoowatch_probe.formats.cases import Value, read_sets
from zoowatch_probe.formats.reader import NoReference
from zoowatch_probe.formats.stablehlo_text import Module, read_module
from zoowatch_probe.formats.xla_calls import xla_function


class Loaded(NamedTuple):
    model: ModelFile
    module: Module


def load(model: ModelFile) -> Loaded:
    if not hasattr(xla, "call_module_maximum_supported_version"):
        raise Skip("This build's XLA cannot be handed StableHLO.")
    try:
        return Loaded(model, read_module(model.path, model.entry))
    except NoReference as error:
        raise Skip(f"XLA does not get this model: {error}.") from error


def binder(loaded: Loaded) -> Binder:
    model, module = loaded
    compiled = xla_function(module.text, module.results)

    def bind(inputs: list[Value]) -> Program:
        tensors = [tf.constant(value) for value in inputs]
        return Program(lambda: [np.asarray(output) for output in compiled(*tensors)])

    # XLA compiles at the first call. A model that is only to be compiled has no data set.
    assert model.case
    if sets := read_sets(model.case):
        bind(sets[0]["inputs"]).call()
    else:
        zeros = [tf.zeros(shape, dtype) for dtype, shape in module.arguments]
        compiled.experimental_get_compiler_ir(*zeros)(stage="optimized_hlo")
    return bind
