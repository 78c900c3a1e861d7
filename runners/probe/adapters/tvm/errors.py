"""What TVM's exceptions mean."""

from __future__ import annotations

import re
import traceback

import tvm

from zoowatch_probe.adapter import Failure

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
    """On its way out of a pass, an exception that TVM does not know loses its type."""
    for each in _UNSUPPORTED_TYPES:
        tvm.error.register_error(each.__name__, each)


def essence(text: str) -> str:
    kept, in_frame = [], False
    for line in _PRINTER_NOISE.sub(" ", _FROM_RPC.sub("", text)).splitlines():
        line = _PREFIX.sub("", line)
        if not _WRAPPING.fullmatch(line) and not (in_frame and line.startswith("    ")):
            kept.append(line)
        in_frame = line.startswith(('  File "', "    ")) and (
            in_frame or line.startswith('  File "')
        )
    return "\n".join(kept).strip()


def last_line(error: BaseException) -> str:
    return essence(str(error)).rpartition("\n")[2].strip(" .")[:500] or type(error).__name__


def explain(error: BaseException) -> Failure:
    if isinstance(error, CrashedOnBoard):
        return Failure(
            "crash", "The process on the board died, though a known-good model runs there."
        )
    kind, text = type(error).__name__, essence(str(error))
    message = text if text.startswith(f"{kind}: ") else f"{kind}{': ' if text else ''}{text}"
    if _NEEDS_LLVM.search(text):
        return Failure("skipped", "This build has no LLVM, and a pass needs it.")
    if isinstance(error, MemoryError) or "std::bad_alloc" in text:
        return Failure("oom", message)
    # Later lines may quote IR, in which any name can occur.
    if isinstance(error, _UNSUPPORTED_TYPES) or _UNSUPPORTED_PHRASES.search(text.split("\n")[0]):
        return Failure("unsupported", message)
    frames = traceback.extract_tb(error.__traceback__)
    innermost = f"{frames[-1].filename} {frames[-1].name}" if frames else ""
    return Failure("ill-typed" if _INFERENCE_FRAME.search(innermost) else "error", message)
