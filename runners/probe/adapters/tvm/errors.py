"""What TVM's exceptions mean."""

from __future__ import annotations

import re
import traceback

import tvm

from zoowatch_probe.adapter import Failure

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

# What older TVMs put around a message: stack frames of both languages, and a plea to report it.
_WRAPPING = re.compile(
    r"\s*(Traceback \(most recent call last\):|Stack trace:|\[bt\] .*|\d+: .*|File \".*|at \S+:\d+"
    r"|-{20,}|An (internal invariant was violated|error occurred) during the execution of TVM\."
    r"|Please read TVM's error reporting guidelines\.|(More details|For more information).*)?\s*"
)
_PREFIX = re.compile(
    r"^\s*(\[\d\d:\d\d:\d\d\] \S+:\d+: ?|(TVMError|InternalError): ?"
    r"|Check failed: (false == false|\(false\) is false): ?)+"  # How an inner error is rethrown.
)
_PRINTER_NOISE = re.compile(
    r'#\[version = "[\d.]+"\]\n|/\* For debugging purposes.*?\*/', re.DOTALL
)
_NEEDS_LLVM = re.compile(
    r"(target\.build\.|codegen\.build_)llvm.{0,20}not enabled|[Tt]arget llvm is not enabled"
)
# It starts every error from a board, which would give them all one signature.
_FROM_RPC = re.compile(r"(RPCError: )*Error caught from RPC call:\s*")


class CrashedOnBoard(Exception):
    pass


def keep_error_types() -> None:
    """Register the exception that we tell apart. Others lose their type on leaving a pass."""
    tvm.error.register_error("NotImplementedError", NotImplementedError)


def essence(text: str) -> str:
    """Return the error message `text` without the stack frames and prefixes that TVM adds."""
    text = _PRINTER_NOISE.sub(" ", _FROM_RPC.sub("", text))
    kept = []
    in_frame = False  # of Python's, whose lines of code are indented under its file
    for raw_line in text.splitlines():
        line = _PREFIX.sub("", raw_line)
        is_code_of_frame = in_frame and line.startswith("    ")
        if not _WRAPPING.fullmatch(line) and not is_code_of_frame:
            kept.append(line)
        in_frame = is_code_of_frame or line.startswith('  File "')
    return "\n".join(kept).strip()


def last_line(error: BaseException) -> str:
    return essence(str(error)).rpartition("\n")[2].strip(" .")[:500] or type(error).__name__


def explain(error: BaseException) -> Failure:
    if isinstance(error, CrashedOnBoard):
        return Failure(
            "crash", "The process on the board died, though a known-good model runs there."
        )
    kind = type(error).__name__
    text = essence(str(error))
    if text.startswith(f"{kind}: "):
        message = text
    elif text:
        message = f"{kind}: {text}"
    else:
        message = kind
    if _NEEDS_LLVM.search(text):
        return Failure("skipped", "This build has no LLVM, and a pass needs it.")
    if isinstance(error, MemoryError) or "std::bad_alloc" in text:
        return Failure("oom", message)
    # The class covers OpNotImplemented and OpAttributeUnImplemented. Later lines may quote IR, in
    # which any name can occur.
    if isinstance(error, NotImplementedError) or _UNSUPPORTED_PHRASES.search(text.split("\n")[0]):
        return Failure("unsupported", message)
    frames = traceback.extract_tb(error.__traceback__)
    if frames and _INFERENCE_FRAME.search(f"{frames[-1].filename} {frames[-1].name}"):
        return Failure("ill-typed", message)
    return Failure("error", message)
