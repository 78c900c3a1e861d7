"""The models of `zoowatch conform` for a compiler that reads only PyTorch's.

None has an unknown operator, as PyTorch loads no program with one.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch


def generate(folder: Path) -> dict[str, Any]:
    np.save(folder / "in.npy", np.ones((1, 8), np.float32))
    np.save(folder / "wrong.npy", np.full((1, 3), 1000, np.float32))
    torch.manual_seed(0)
    program = torch.export.export(torch.nn.Linear(8, 3), (torch.ones(1, 8),))
    torch.export.save(program, folder / "right_torch.pt2")
    (folder / "truncated_torch.pt2").write_bytes((folder / "right_torch.pt2").read_bytes()[:101])
    program.state_dict["weight"] = torch.nn.Parameter(torch.ones(3, 7))
    torch.export.save(program, folder / "invalid_torch.pt2")
    right = {"path": "right_torch.pt2"}
    return {
        "right_torch": right,
        "invalid_torch": {"path": "invalid_torch.pt2"},
        "truncated_torch": {"path": "truncated_torch.pt2"},
        "compiled_torch": {**right, "run": False},
        "wrong_torch": {**right, "inputs": {"input": "in.npy"}, "outputs": ["wrong.npy"]},
    }
