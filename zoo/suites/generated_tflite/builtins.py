"""What TFLite's schema and its interpreter say about the builtin operators."""

from __future__ import annotations

from typing import Any, Sequence

import tensorflow as tf

from zoowatch_probe.formats.tflite_runs import bound

from ..generated.choices import NoModel
from ..generated.values import Array
from ..tflite_graph import TfliteGraph, schema

# The tables of options that are not named after their operator.
_SHARED_OPTIONS = {
    "Pool2DOptions": ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"),
    "ReducerOptions": (
        *("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL"),
    ),
    "MaximumMinimumOptions": ("MAXIMUM", "MINIMUM"),
    "RandomOptions": ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"),
    "L2NormOptions": ("L2_NORMALIZATION",),
    "Conv3DOptions": ("CONV_3D_TRANSPOSE",),
    "SequenceRNNOptions": ("UNIDIRECTIONAL_SEQUENCE_RNN",),
}
# A file may lack these tables of options, which then have their defaults.
_OPTIONAL_TABLES = ("CastOptions", "RandomOptions", "ReducerOptions")
_OLDEST_VERSIONS = {"BROADCAST_TO": 2}  # That of every other operator is 1.


def _options_by_operator() -> dict[str, str]:
    tables = {}
    for name in [*vars(schema.BuiltinOptions), *vars(schema.BuiltinOptions2)]:
        tables[name.lower()] = name
    options = {}
    for operator in vars(schema.BuiltinOperator):
        options[operator] = tables.get(operator.replace("_", "").lower() + "options", "")
    for name, operators in _SHARED_OPTIONS.items():
        options.update(dict.fromkeys(operators, name))
    return options


OPTIONS = _options_by_operator()


def add_operator(
    graph: TfliteGraph,
    name: str,
    inputs: Sequence[int],
    outputs: Sequence[int],
    fields: dict[str, Any],
) -> None:
    """Adds the operator `name` to `graph`, in its oldest version, which every runtime accepts."""
    options = OPTIONS.get(name, "")
    if not fields and options in _OPTIONAL_TABLES:
        options = ""
    graph.add(name, _OLDEST_VERSIONS.get(name, 1), inputs, outputs, options, fields)


def interpreted(content: bytes, inputs: list[Array]) -> list[Array]:
    """Returns the outputs of the model `content`. Raises NoModel if TFLite refuses it."""
    kernels = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    try:
        interpreter = tf.lite.Interpreter(
            model_content=content, num_threads=1, experimental_op_resolver_type=kernels
        )
        return bound(interpreter, inputs)()
    except (ValueError, RuntimeError) as error:
        raise NoModel(str(error)) from error
