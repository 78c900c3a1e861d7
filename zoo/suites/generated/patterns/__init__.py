"""What optimizers rewrite, with near misses. It follows the compilers' lists of passes."""

from . import (
    activations,
    convolutions,
    files,
    norms,
    products,
    quantized,
    rewrites,
    sizes,
    transformers,
)
from .registry import PATTERNS

__all__ = [
    "PATTERNS", "activations", "convolutions", "files", "norms", "products", "quantized",
    "rewrites", "sizes", "transformers",
]  # fmt: skip
