"""ONNX Runtime's own operators, which its tools write into models and other compilers import.

onnx has no schemas for them, so each template states its operands and the types of its outputs.
"""

from . import attention, fused, quantized
from .registry import OWN_OPERATORS

__all__ = ["OWN_OPERATORS", "attention", "fused", "quantized"]
