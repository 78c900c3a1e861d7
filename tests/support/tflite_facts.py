"""Works out, in a process with TensorFlow, what the tests of `generated-tflite` assert."""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np

from zoowatch.zoo.suites.generated_tflite import converted, suites
from zoowatch.zoo.suites.generated_tflite.builtins import interpreted
from zoowatch.zoo.suites.generated_tflite.templates import TEMPLATES
from zoowatch.zoo.suites.generated_tflite.writing import make
from zoowatch.zoo.suites.tflite_graph import schema
from zoowatch_probe.formats.reader import NoReference
from zoowatch_probe.outputs.compare import Mismatch, compare_with_rounding
from zoowatch_probe.outputs.rounding import Precision, measure_outside
from zoowatch_probe.references.tflite_reader import TfliteReader

BUILTINS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
# The builtins that no model of the suite has, and why.
LEFT_OUT = {
    "CONCAT_EMBEDDINGS": "It has no kernel, and nothing says what it computes.",
    "DELEGATE": "The interpreter makes it at run time. A file cannot hold it.",
    "PLACEHOLDER_FOR_GREATER_OP_CODES": "It is no operator, but the mark of an opcode above 126.",
}


def model_named(name):
    template_name, *labels = name.split("-")
    (template,) = [template for template in TEMPLATES if template.name == template_name]
    return make(template, 0, labels).content


def used_operators():
    used = set()
    for name in [template.name for template in TEMPLATES] + ["FULLY_CONNECTED-weights_sparse"]:
        model = schema.ModelT.InitFromPackedBuf(model_named(name).content)
        used.update(BUILTINS[code.builtinCode] for code in model.operatorCodes)
    return sorted(used)


def digests(generate, prefix, parent):
    folder = Path(tempfile.mkdtemp(dir=parent))
    by_name = {}
    for name in generate(folder, prefix=prefix):
        by_name[name] = hashlib.sha256((folder / f"{name}.tflite").read_bytes()).hexdigest()
    return by_name


def opened(model, folder):
    path = folder / f"{model.name}.tflite"
    path.write_bytes(model.content)
    return TfliteReader(path), list(model.inputs.values())


def verdict(model, outputs, folder):
    """Judges a compiler's `outputs` for `model` as a job does."""
    reader, inputs = opened(model, folder)
    expected = reader.run(inputs)
    assert reader.cross_check(inputs, expected) is None
    precision = Precision(reader.dtypes, reader.quantized, reader.output_steps)
    roundings = measure_outside(reader.run, inputs, expected, precision)
    try:
        compare_with_rounding(outputs, expected, roundings)
    except Mismatch:
        return "mismatch"
    return "pass"


def exactly(model, function):
    """Dequantizes the inputs of `model`, applies `function`, and quantizes its result."""
    (graph,) = schema.ModelT.InitFromPackedBuf(model.content).subgraphs
    reals = []
    for index, value in zip(graph.inputs, model.inputs.values(), strict=True):
        steps = graph.tensors[index].quantization
        reals.append((value - steps.zeroPoint[0]) * steps.scale[0] if steps else value)
    result = function(*reals)
    if steps := graph.tensors[graph.outputs[0]].quantization:
        result = np.round(result / steps.scale[0]) + steps.zeroPoint[0]
    return [result.astype(value.dtype)]


def exact_verdicts(folder):
    functions = {
        "CEIL": np.ceil,
        "ELU": lambda x: np.where(x > 0, x, np.expm1(x)),
        "LOCAL_RESPONSE_NORMALIZATION-radius_0": lambda x: x / (1 + 0.3 * x * x) ** 0.75,
        "SUM-int8": lambda x: x.sum((1, 2)),
        "SQRT-int8": np.sqrt,
        "LOG-int16": np.log,
        "RSQRT-int16": lambda x: x**-0.5,
        "ADD-int8-relu6": lambda x, y: np.clip(x + y, 0, 6),
        "MUL-uint8": np.multiply,
    }
    verdicts = {}
    for name, function in functions.items():
        model = model_named(name)
        verdicts[name] = verdict(model, exactly(model, function), folder)
    return verdicts


def cross_check_verdicts(folder):
    reader, inputs = opened(model_named("CONV_2D-int8"), folder)
    (right,) = reader.run(inputs)
    verdicts = {}
    for name, output in {"right": right, "shifted": right - 1}.items():
        try:
            verdicts[name] = reader.cross_check(inputs, [output]) or "confirmed"
        except NoReference as error:
            verdicts[name] = str(error)
    return verdicts


def with_fault(model, fault):
    """Returns the outputs of `model`, run by a compiler that has that `fault`."""
    unpacked = schema.ModelT.InitFromPackedBuf(model.content)
    (graph,) = unpacked.subgraphs
    steps = graph.tensors[graph.outputs[0]].quantization
    if fault == "zero_point":
        steps.zeroPoint = steps.zeroPoint + 1
    elif fault == "scale":
        steps.scale = steps.scale * 1.05
    else:
        graph.operators[-1].builtinOptions.fusedActivationFunction = 0
    builder = flatbuffers.Builder()
    builder.Finish(unpacked.Pack(builder), b"TFL3")
    return interpreted(bytes(builder.Output()), list(model.inputs.values()))


def fault_verdicts(folder):
    names = ["ADD-int8-relu6", "CONV_2D-int8-relu", "FULLY_CONNECTED-int8-relu"]
    verdicts = {}
    for fault in ("zero_point", "scale", "activation"):
        verdicts[fault] = []
        for model in map(model_named, names):
            verdicts[fault].append(verdict(model, with_fault(model, fault), folder))
    return verdicts


def main(folder):
    facts = {
        "builtins": list(BUILTINS.values()),
        "used": used_operators(),
        "left_out": LEFT_OUT,
        "narrow": digests(suites.generate, "tflite.ADD-", folder),
        "wide": digests(suites.generate, "tflite.ADD", folder),
        "converted": [
            digests(converted.generate, "tflite.converted_residual-int8", folder) for _ in range(2)
        ],
        "exact": exact_verdicts(folder),
        "cross_check": cross_check_verdicts(folder),
        "faults": fault_verdicts(folder),
    }
    (folder / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
