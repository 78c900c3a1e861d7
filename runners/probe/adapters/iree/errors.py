"""What the diagnostics of a failed compile mean."""

from __future__ import annotations

import re
import signal

from zoowatch_probe.adapter import Failure

# After a location, and never indented as printed IR is.
_ERROR = re.compile(r"^(?:(?:\S[^\n]{0,400}?: )?error: |(?=LLVM ERROR: ))(.+)", re.MULTILINE)
_PRINTED_OPERATION = re.compile(r""": (?:%\S+(?:, %\S+)* = )?"\w+\.[\w.]+"\(.*""")
_ONNX_OPERATOR = re.compile(r'"((?:onnx|torch)\.[\w.]+)"')
_LAST_WORDS = re.compile(r"LLVM ERROR|Assertion|UNREACHABLE|what\(\):|double free|corrupt")
_UNSUPPORTED = re.compile(
    r"failed to legalize operation '(?:onnx|torch|stablehlo|chlo|tosa)\."
    r"|not (?:yet )?(?:support|implement)|unsupported|unimplemented",
    re.IGNORECASE,
)
_LONGEST_LINE = 600


class CompileFailed(Exception):
    """iree-compile has failed. The exception's text is what it printed."""

    def __init__(self, failure: Failure, printed: str) -> None:
        super().__init__(printed)
        self.failure = failure


def errors_in(text: str) -> list[str]:
    """List the errors that `text` reports, without their places in the file."""
    if "error: " not in text and "ERROR: " not in text:  # Far quicker than the pattern.
        return []
    errors = []
    for error in _ERROR.finditer(text):
        line = _PRINTED_OPERATION.sub("", error[1])
        # Every operator that the importer leaves to the compiler is a torch.operator.
        for operator in _ONNX_OPERATOR.findall(text, error.start(), error.end() + 4000):
            if operator != "torch.operator":
                line = line.replace("'torch.operator'", f"'{operator}'")
                break
        errors.append(line[:_LONGEST_LINE].rstrip())
    return errors


def failure_of(status: int, errors: list[str], last_printed: str) -> Failure:
    """Say why iree-compile ended with `status`, which is negative for a signal.

    `errors` are all that it reported, and `last_printed` is its output after the last pass.
    """
    lines = [line.strip()[:_LONGEST_LINE] for line in last_printed.splitlines() if line.strip()]
    last_words = next(filter(_LAST_WORDS.search, lines), "")
    if "out of memory" in last_words or "bad_alloc" in last_words:
        return Failure("oom", last_words)
    if status < 0:
        death = f"iree-compile died of {signal.Signals(-status).name}"
        if last_words:
            return Failure("crash", f"{death}: {last_words}")
        return Failure("crash", f"{death}.")
    reasons = errors or [line.partition("  Try: ")[0] for line in lines]
    if not reasons:
        return Failure("error", f"iree-compile exited with status {status}, and printed nothing.")
    outcome = "unsupported" if _UNSUPPORTED.search(reasons[0]) else "error"
    distinct = list(dict.fromkeys(reasons))
    return Failure(outcome, "\n".join(distinct[:4]))
