"""A failure's identity: what stays the same when one fault hits many models, on many builds."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from zoowatch.zoo.records.manifests import built_in_manifests
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, Result
from zoowatch.zoo.support.hashing import digest
from zoowatch_probe.facts import AtFault, Cause, Stage, Wrong

_LONGEST_GIST = 240


def _from_manifests(attribute: str) -> list[Any]:
    """Return the items that all the built-in adapters' manifests list under `attribute`."""
    items = []
    for manifest in built_in_manifests().values():
        items += getattr(manifest, attribute)
    return items


# These apply in order. Each takes out something that varies between two hits of one fault.
_MASKS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        *_from_manifests("masks"),
        (r"(?<![\w>])(?:[A-Za-z]:|~|\.{1,2})?(?:/[\w.+@-]+){2,}(?::\d+)*", "PATH"),
        (r"\b0x[0-9a-fA-F]+\b", "N"),
        (
            r"\b(Var|[Vv]ariable|Node|[Bb]uffer|[Ff]unction|[Tt]ensor)"
            r" \S* ?(?=is |was |has |at |cannot |does |in |[.,]?$)",
            r"\1 NAME ",
        ),
        (r"\b(?:b?float|u?int)\d+\w*", "DTYPE"),
        (r"(?<![A-Za-z\d])[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?![A-Za-z\d])", "N"),
        (r"(?<=[A-Za-z])\d+\b", ""),  # conv2d1, conv2d2
        (r"\s+", " "),
    ]
]
_QUOTED = re.compile(r"""(?<!\w)(['"`])([^'"`]*)\1""")
# MAX_POOL_2D, aten::topk, and names in a dialect, such as torch.aten.conv2d or tfl.add.
_DIALECTS = "|".join(
    [
        "torch|aten|prims?|onnx|tosa|linalg|arith|math|[ms]hlo|stablehlo|chlo|scf|tensor|memref|vector",
        *_from_manifests("dialects"),
    ]
)
_OPERATOR = re.compile(rf"[A-Z][A-Z\d_]{{2,}}|\w+::[\w.:]+|(?:{_DIALECTS})\.[A-Za-z_][\w.]*")
_BEFORE_AN_OPERATOR = re.compile(
    r"\b(?:op|operator|operation|op[_ ]?type)s?\W{0,3}$", re.IGNORECASE
)
_OPERATOR_TYPE = re.compile(r"(?!.*[_.]\d+$)[A-Za-z][\w.]*")  # Conv_3 is a node.
_PRINTED_IR = re.compile("|".join(_from_manifests("ir_calls")))
_IR_START = re.compile("|".join(_from_manifests("ir_starts")))
_NUMBERS = re.compile(r"[(\[](?:N|NAME|[, ])*[)\]]")

# The gists of the failures that zoowatch itself observes. They are hashed into the ids that users
# keep, so they must never change. No message has to match them.
_GIST_OF_CAUSE = {
    Cause.NO_SUCH_TEST: "This build has no such test",
    Cause.NO_SUCH_PIPELINE: "This compiler has no such pipeline",
    Cause.TAKES_NO_FLAGS: "This compiler takes no NAME",
    Cause.TIME_LIMIT: "Still running at its limit of N s",
    Cause.MEMORY_LIMIT: "Used more than its limit of N MiB",
    Cause.SIGNAL: "The process died of {signal}",
    Cause.EXIT: "The process exited with status N",
    Cause.SILENT_PASS_FAILURE: "{pass_name} failed, and the compiler went on without it",
}
_GIST_OF_FAULT = {
    AtFault.KERNEL: "A kernel is at fault",
    AtFault.OPTIMIZER: "An optimizer is at fault",
}
_GIST_OF_WRONG_PASS = "The outputs are right without "
_DOTTED_NAME = re.compile(r"[\w.]*\w")


class Signature(NamedTuple):
    """Of a mismatch, the gist says only what is wrong, so unrelated ones can share a signature."""

    outcome: str
    stage: str | None
    pass_name: str | None
    gist: str


def signature_id(signature: Signature) -> str:
    return digest(signature)[:12]


def signature_of(result: Result | Attempt) -> Signature:
    """Return the signature of the failure that `result` ended with."""
    if result.wrong and result.outcome in (Outcome.MISMATCH, Outcome.FLAKY):
        return Signature(result.outcome, result.stage, None, _mismatch_gist(result.wrong, result))
    pass_name = short_name(result.pass_name)
    return Signature(result.outcome, result.stage, pass_name, _failure_gist(result))


def _mismatch_gist(wrong: Wrong, result: Result | Attempt) -> str:
    parts = [str(wrong)]
    if result.at_fault:
        parts.append(_GIST_OF_FAULT[result.at_fault])
    if dotted_name := _DOTTED_NAME.match(result.right_without or ""):
        parts.append(_GIST_OF_WRONG_PASS + dotted_name[0])
    return ". ".join(parts)


def _failure_gist(result: Result | Attempt) -> str:
    """Return the gist of `result`'s cause, or else of what the compiler or its adapter said."""
    if result.cause in _GIST_OF_CAUSE and result.outcome != Outcome.UNTESTED:
        template = _GIST_OF_CAUSE[result.cause]
        return gist(template.format(signal=result.signal, pass_name=result.pass_name))
    if isinstance(result, Result) and result.failed_as:
        return gist(result.attempt_message or "")
    return gist(result.message or "")


def signature_of_wrong_pass(name: str) -> Signature:
    """Return the signature of the pass `name`, which was tried on its own and changed the outputs.

    All the ways in which it is wrong are one failure.
    """
    return Signature(Outcome.MISMATCH, Stage.COMPARE, None, _GIST_OF_WRONG_PASS + name)


def names_a_pass(mismatch: Signature) -> bool:
    """Tell whether the signature `mismatch` was made with the pass behind the wrong outputs.

    That pass is in the gist, as one that is found only later must not change a signature.
    """
    return _GIST_OF_WRONG_PASS in mismatch.gist


def short_name(pass_name: str | None) -> str | None:
    """Return `pass_name` without its namespace, as passes move between namespaces."""
    return pass_name.rpartition(".")[2] if pass_name else None


@lru_cache(maxsize=8192)  # Each rule asks again, and thousands of jobs share a message.
def gist(diagnostic: str) -> str:
    """Return the first line of `diagnostic`, without paths, numbers, tensor names or printed IR."""
    line = diagnostic.strip().partition("\n")[0][:2000]
    text = _without_ir(_IR_START.split(line)[0])
    text = _QUOTED.sub(_mask_quoted, text)
    for pattern, replacement in _MASKS:
        text = pattern.sub(replacement, text)
    return _NUMBERS.sub("(N)", text).strip(" .")[:_LONGEST_GIST]


def _mask_quoted(match: re.Match[str]) -> str:
    """Mask the quoted name in `match`, unless it is an operator or part of a Python error.

    Any other is one of the model's own names.
    """
    name = match[2]
    before = match.string[: match.start()]
    after = match.string[match.end() :]
    if before.endswith(("KeyError: ", "attribute ", "named ")) or after.startswith(" object"):
        return name
    if _OPERATOR.fullmatch(name):
        return name
    if _BEFORE_AN_OPERATOR.search(before) and _OPERATOR_TYPE.fullmatch(name):
        return name
    return "NAME"


def _without_ir(text: str) -> str:
    """Drop the operands of the IR in `text`, so that R.add(lv1, R.const(2)) becomes R.add."""
    kept = ""
    while match := _PRINTED_IR.search(text):
        kept += text[: match.end()]
        text = _after_parentheses(text[match.end() :])
    return kept + text


def _after_parentheses(text: str) -> str:
    """Return what follows the balanced parentheses with which `text` starts."""
    depth = 0
    for index, character in enumerate(text):
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
        if not depth:
            return text[index + 1 :]
    return ""
