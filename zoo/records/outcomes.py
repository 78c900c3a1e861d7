"""The outcomes of a job, and the stages that it goes through."""

from enum import StrEnum

from zoowatch_probe.facts import Stage

STAGES = tuple(Stage)
COMPILING = (Stage.IMPORT, Stage.TRANSFORM, Stage.CODEGEN)


class Outcome(StrEnum):
    PASS = "pass"
    DEGRADED = "degraded"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    ILL_TYPED = "ill-typed"
    TIMEOUT = "timeout"
    OOM = "oom"
    CRASH = "crash"
    MISMATCH = "mismatch"
    INVALID = "invalid"
    FLAKY = "flaky"
    SKIPPED = "skipped"
    UNTESTED = "untested"


# How grave each outcome is, for ordering lists. Verdicts are decided in zoo/analysis/verdicts.
# The outcomes left out say nothing firm about the compiler.
RANK = {
    Outcome.PASS: 0,
    Outcome.DEGRADED: 1,
    Outcome.UNSUPPORTED: 2,
    Outcome.ERROR: 3,
    Outcome.ILL_TYPED: 3,
    Outcome.TIMEOUT: 3,
    Outcome.OOM: 3,
    Outcome.CRASH: 4,
    Outcome.MISMATCH: 4,
}

# The job got to its end, with no wrong answer. A degraded one has had its outputs compared too.
WORKING = frozenset({Outcome.PASS, Outcome.DEGRADED})

# A busy or broken machine can cause these, so each needs a second attempt.
DEATHS = frozenset({Outcome.CRASH, Outcome.TIMEOUT, Outcome.OOM})

SYMBOL = {
    Outcome.PASS: "✓",
    Outcome.DEGRADED: "↓",
    Outcome.UNSUPPORTED: "∅",
    Outcome.ERROR: "!",
    Outcome.ILL_TYPED: "⊥",
    Outcome.TIMEOUT: "∞",
    Outcome.OOM: "▲",
    Outcome.CRASH: "✖",
    Outcome.MISMATCH: "≠",
    Outcome.INVALID: "⊘",
    Outcome.FLAKY: "≈",
    Outcome.SKIPPED: "–",
    Outcome.UNTESTED: "?",
}
