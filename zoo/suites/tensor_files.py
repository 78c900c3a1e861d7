"""Saves the tensors of a suite whose many small models share most of them."""

from __future__ import annotations

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np


def write_tensor(folder: Path, value: Any) -> str:
    """Saves `value` under a name that its content gives, and returns its path from `folder`."""
    buffer = io.BytesIO()
    if value.dtype == object:
        np.save(buffer, value.astype(str))
    else:
        np.save(buffer, value.copy("C"))
    content = buffer.getvalue()
    name = f"tensors/{hashlib.sha256(content).hexdigest()[:16]}.npy"
    if not (folder / name).exists():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return name
