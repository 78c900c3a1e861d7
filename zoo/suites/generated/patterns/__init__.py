"""What optimizers rewrite, with near misses. It follows the compilers' lists of passes."""

from . import activations, convolutions, norms, products, quantized, rewrites, transformers
from .registry import PATTERNS

__all__ = [
    "PATTERNS", "activations", "convolutions", "norms", "products", "quantized", "rewrites",
    "transformers",
]  # fmt: skip
