"""What TVM's exceptions mean."""

from __future__ import annotations

import re
import traceback

import tvm

# Covers OpNotImplemented and OpAttributeUnImplemented.
_UNSUPPORTED_TYPES = (NotImplementedError,)

_UNSUPPORTED_PHRASES = re.compile(
    "|".join(
        [
            r"\bnot (yet |currently |be )?(support|implement)",
            r"n't (yet |currently )?support",
            r"\bun(support|implement)ed",
            r"\bonly\b.{0,120}\bsupport",
            r"\bsupport(s|ed)? only",
            r"must be a constant",
            r"requires a statically known",
            r"cannot handle ShapeExpr inputs",
            r"unknown dtype `",
        ]
    ),
    re.IGNORECASE,
)

# The innermost C++ frame of an error raised while inferring an operator's type.
_INFERENCE_FRAME = re.compile(r"src/relax/op/|tvm::relax::Infer")


def keep_error_types() -> None:
    """On its way out of a pass, an exception that TVM does not know becomes a RuntimeError."""
    for each in _UNSUPPORTED_TYPES:
        tvm.error.register_error(each.__name__, each)


def classify(error: BaseException) -> str:
    text = str(error)
    if isinstance(error, MemoryError) or "std::bad_alloc" in text:
        return "oom"
    # Later lines may quote IR, in which any name can occur.
    if isinstance(error, _UNSUPPORTED_TYPES) or _UNSUPPORTED_PHRASES.search(text.split("\n")[0]):
        return "unsupported"
    frames = traceback.extract_tb(error.__traceback__)
    innermost = f"{frames[-1].filename} {frames[-1].name}" if frames else ""
    return "ill-typed" if _INFERENCE_FRAME.search(innermost) else "error"
