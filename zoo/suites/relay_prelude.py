"""The relay-prelude suite: one functional program, through each of Relay's functional passes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from .model_sources import copy_source, prelude_program

PASSES = {
    "plain": [],
    "a_normal_form": ["ToANormalForm"],
    "basic_block_form": ["ToBasicBlockNormalForm"],
    "graph_form": ["ToANormalForm", "ToGraphNormalForm"],
    "dead_code": ["ToANormalForm", "InferType", "DeadCodeElimination"],
    "partial_evaluation": ["PartialEvaluate"],
    "eta_expansion": ["prelude_program.py:eta_expand"],
    "lambda_lifting": ["LambdaLift"],
    "unused_functions": ["RemoveUnusedFunctions"],
}


def _full_name(pass_name: str) -> str:
    if ":" in pass_name:  # It is a function in a file.
        return pass_name
    return f"relay.transform.{pass_name}"


def generate(folder: Path) -> dict[str, Any]:
    copy_source("prelude_program.py", folder)
    x = np.arange(4, dtype=np.float32)
    np.save(folder / "in.npy", x)
    np.save(folder / "out.npy", prelude_program.expected(x))
    settings = {}
    for name, passes in PASSES.items():
        settings[f"prelude_{name}"] = {
            "builder": "prelude_program.py:build",
            "passes": [_full_name(pass_name) for pass_name in ["InferType", *passes]],
            "inputs": {"x": "in.npy"},
            "outputs": ["out.npy"],
            "tags": ["functional"],
        }
    return settings
