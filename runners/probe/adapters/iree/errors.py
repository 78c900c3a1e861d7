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
    """Its text is what iree-compile printed."""

    def __init__(self, failure: Failure, printed: str) -> None:
        super().__init__(printed)
        self.failure = failure


def errors_in(text: str) -> list[str]:
    """Each without its place in the file."""
    found = []
    for error in _ERROR.finditer(text) if "error: " in text or "ERROR: " in text else ():
        line = _PRINTED_OPERATION.sub("", error[1])
        # Every operator that the importer leaves to the compiler is a torch.operator.
        named = _ONNX_OPERATOR.findall(text, error.start(), error.end() + 4000)
        if operator := next((each for each in named if each != "torch.operator"), None):
            line = line.replace("'torch.operator'", f"'{operator}'")
        found.append(line[:_LONGEST_LINE].rstrip())
    return found


def failure_of(status: int, errors: list[str], last_printed: str) -> Failure:
    """Of a process that exited with `status`. A signal is negative."""
    lines = [line.strip()[:_LONGEST_LINE] for line in last_printed.splitlines() if line.strip()]
    words = [line for line in lines if _LAST_WORDS.search(line)][:1]
    if any("out of memory" in line or "bad_alloc" in line for line in words):
        return Failure("oom", words[0])
    if status < 0:
        death = f"iree-compile died of {signal.Signals(-status).name}"
        return Failure("crash", f"{death}: {words[0]}" if words else f"{death}.")
    said = list(dict.fromkeys(errors or (line.partition("  Try: ")[0] for line in lines)))[:4]
    said = said or [f"iree-compile exited with status {status}, and printed nothing."]
    return Failure("unsupported" if _UNSUPPORTED.search(said[0]) else "error", "\n".join(said))
