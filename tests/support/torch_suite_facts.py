"""Prints as JSON what test_generated_torch.py checks. The arguments are PyTorch's folders."""

import json
import math
import sys
from pathlib import Path

sys.path += sys.argv[1:]

import numpy as np
import torch

from zoowatch.zoo.suites.generated_torch import forms, suite, writing
from zoowatch.zoo.suites.generated_torch.calls import Call, CallModule
from zoowatch.zoo.suites.generated_torch.choosing import sound_trials
from zoowatch_probe.adapter import ModelFile


def written():
    whole, part = Path("whole"), Path("part")
    whole.mkdir()
    part.mkdir()
    settings = suite.tensor_functions(whole, prefix="torch.add-")
    wanted = "torch.add-sample4-int32"
    alone = {}
    for name in suite.tensor_functions(part, prefix=wanted):
        if name.startswith(wanted):
            is_same = (part / f"{name}.pt2").read_bytes() == (whole / f"{name}.pt2").read_bytes()
            alone[name] = "same" if is_same else "other"
    inputs = whole / settings["torch.add-sample4-dynamic_first"]["data"]
    shapes = [np.load(file).shape for file in sorted(inputs.glob("*/input_0.npy"))]
    return {"settings": settings, "written_alone": alone, "shapes_of_calls": shapes}


def kinds_of_inputs():
    """What the program of each model of these families takes first."""
    folder = Path("own")
    folder.mkdir()
    kinds = {}
    for holder in ("frozen_parameter", "unsaved_buffer", "attribute"):
        name = f"torch.held.{holder}-plain"
        suite.own_cases(folder, prefix=name)
        spec = torch.export.load(folder / f"{name}.pt2").graph_signature.input_specs[0]
        kinds[holder] = [spec.kind.name, spec.persistent]
    return {"held": kinds, "factories": list(suite.tensor_functions(folder, prefix="torch.empty-"))}


def decomposed():
    layers = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.LayerNorm(4), torch.nn.SELU(True))
    program = writing.export(layers, [torch.ones(2, 3)])
    with forms.quick_decomposition() as decompose:
        quick = decompose(program)
    plain = writing.decomposed(program)
    return {
        "is_decomposed_alike": writing.serialized(quick) == writing.serialized(plain),
        "decomposed_operators": [str(node.target) for node in quick.graph.nodes],
    }


def sound():
    values = torch.tensor([3.0, -1.0, 2.0])
    ties = torch.tensor([1.0, 1.0, 0.0])
    with_nan = torch.tensor([1.0, math.nan, 0.0])
    hundreds = torch.tensor([100, 100], dtype=torch.int8)
    calls = [
        Call("sort", torch.sort, [values]),
        Call("sort with ties", torch.sort, [ties]),
        Call("stable sort with ties", torch.sort, [ties], {"stable": True}),
        Call("scatter", torch.scatter, [values, 0, torch.tensor([2, 0]), ties]),
        Call("scatter twice", torch.scatter, [values, 0, torch.tensor([2, 2]), values]),
        Call("sum of int8", torch.sum, [hundreds]),
        Call("overflow", torch.add, [hundreds, hundreds]),
        Call("outside the domain", torch.log, [values]),
        Call("negative to unsigned", torch.Tensor.byte, [values]),
        Call("isnan", torch.isnan, [with_nan]),
        Call("order of NaN", torch.argmax, [with_nan]),
    ]
    return {"sound": [trial.call.label for trial in sound_trials(calls)]}


def excused():
    from zoowatch_probe.adapters.tvm import exported_programs

    def raised_by(frontend, program):
        torch.export.save(program, "model.pt2")
        try:
            model = ModelFile("torch", Path("model.pt2"), {})
            exported_programs.convert(model, frontend, program, options={})
        except BaseException as error:
            return type(error).__name__
        return None

    def program_of(function, *inputs):
        return writing.export(CallModule(Call("", function, inputs)), inputs)

    good = program_of(torch.tanh, torch.ones(2, 3))
    bad = program_of(torch.mul, torch.ones(2, 3), torch.ones(2, 3))
    (product,) = bad.graph.find_nodes(op="call_function", target=torch.ops.aten.mul.Tensor)
    product.target = torch.ops.aten.mm.default
    bad.graph_module.recompile()
    bad_table = {torch.ops.aten.tanh.default: lambda tensor: 1 / 0}
    return {
        "with_bad_program": raised_by(lambda program: program.run_decompositions(), bad),
        "with_bad_request": raised_by(lambda program: program.run_decompositions(bad_table), good),
    }


print(json.dumps(written() | kinds_of_inputs() | decomposed() | sound() | excused()))
