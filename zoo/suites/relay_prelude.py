"""The relay-prelude suite: one functional program, through each of Relay's functional passes."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from . import prelude_program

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


def generate(folder: Path) -> dict[str, Any]:
    shutil.copyfile(prelude_program.__file__, folder / "prelude_program.py")
    x = np.arange(4, dtype=np.float32)
    np.save(folder / "in.npy", x)
    np.save(folder / "out.npy", prelude_program.expected(x))
    return {
        f"prelude_{name}": {
            "builder": "prelude_program.py:build",
            "passes": [p if ":" in p else f"relay.transform.{p}" for p in ["InferType", *passes]],
            "inputs": {"x": "in.npy"},
            "outputs": ["out.npy"],
            "tags": ["functional"],
        }
        for name, passes in PASSES.items()
    }
