"""A failure's identity: what stays the same when one fault hits many models, on many builds."""

import re
from typing import NamedTuple

from zoowatch.zoo.records.manifests import built_in_manifests
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, Result
from zoowatch.zoo.support.hashing import digest

_LONGEST = 240
_MANIFESTS = built_in_manifests().values()

# In order. Each takes out something that varies between two hits of one fault.
_MASKS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        *(mask for each in _MANIFESTS for mask in each.masks),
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
        *(name for each in _MANIFESTS for name in each.dialects),
    ]
)
_OPERATOR = re.compile(rf"[A-Z][A-Z\d_]{{2,}}|\w+::[\w.:]+|(?:{_DIALECTS})\.[A-Za-z_][\w.]*")
_BEFORE_AN_OPERATOR = re.compile(
    r"\b(?:op|operator|operation|op[_ ]?type)s?\W{0,3}$", re.IGNORECASE
)
_OPERATOR_TYPE = re.compile(r"(?!.*[_.]\d+$)[A-Za-z][\w.]*")  # Conv_3 is a node.
_PRINTED_IR = re.compile("|".join(text for each in _MANIFESTS for text in each.ir_calls))
_IR_START = re.compile("|".join(text for each in _MANIFESTS for text in each.ir_starts))
_RIGHT_WITHOUT = "The outputs are right without "
WRONG_BY = re.compile(
    rf"^An? (?:kernel|optimizer) is at fault|^{_RIGHT_WITHOUT}[\w.]*\w", re.MULTILINE
)
_CAUSE = re.compile(rf"{WRONG_BY.pattern}|The error goes away without |The frontend was conv")
_NUMBERS = re.compile(r"[(\[](?:N|NAME|[, ])*[)\]]")


class Signature(NamedTuple):
    outcome: str
    stage: str | None
    pass_name: str | None
    gist: str


def signature_id(signature: Signature) -> str:
    return digest(signature)[:12]


def signature_of(result: Result | Attempt) -> Signature:
    message = result.message or ""
    wrong = re.match(r"wrong (values|shape|dtype)", message)
    if result.outcome == Outcome.MISMATCH and wrong:
        what = ". ".join([wrong[1], *WRONG_BY.findall(message)])
        return Signature(result.outcome, result.stage, None, what)
    return Signature(result.outcome, result.stage, short_name(result.pass_name), gist(message))


def signature_of_wrong_pass(name: str) -> Signature:
    """For one that was tried on its own. All the ways in which it is wrong are one failure."""
    return Signature(Outcome.MISMATCH, "compare", None, f"{_RIGHT_WITHOUT}{name}")


def names_a_pass(mismatch: Signature) -> bool:
    """In its gist. A pass that is found only later must not change a signature."""
    return _RIGHT_WITHOUT in mismatch.gist


def telling_lines(message: str | None) -> list[str]:
    """Its first line, and those that say whose fault it is."""
    first, *rest = (message or "").splitlines() or [""]
    return [first, *(line for line in rest if _CAUSE.match(line))]


def short_name(pass_name: str | None) -> str | None:
    """Without its namespace, as passes move between those."""
    return pass_name.rpartition(".")[2] if pass_name else None


def gist(diagnostic: str) -> str:
    """The first line, without paths, numbers, tensor names or printed IR."""
    line = diagnostic.strip().partition("\n")[0][:2000]
    text = _without_ir(_IR_START.split(line)[0])
    text = _QUOTED.sub(_mask_quoted, text)
    for pattern, replacement in _MASKS:
        text = pattern.sub(replacement, text)
    return _NUMBERS.sub("(N)", text).strip(" .")[:_LONGEST]


def _mask_quoted(match: re.Match[str]) -> str:
    """Quoted names are the model's, but for operators and what Python's own errors quote."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    pythons = before.endswith(("KeyError: ", "attribute ", "named ")) or after.startswith(" object")
    operator = _OPERATOR.fullmatch(match[2]) or (
        _BEFORE_AN_OPERATOR.search(before) and _OPERATOR_TYPE.fullmatch(match[2])
    )
    return match[2] if pythons or operator else "NAME"


def _without_ir(text: str) -> str:
    """R.add(lv1, R.const(2)) becomes R.add: the operator matters, and its operands do not."""
    kept = ""
    while match := _PRINTED_IR.search(text):
        kept += text[: match.end()]
        depth, end = 0, len(text)
        for index in range(match.end(), len(text)):
            depth += {"(": 1, ")": -1}.get(text[index], 0)
            if not depth:
                end = index + 1
                break
        text = text[end:]
    return kept + text
