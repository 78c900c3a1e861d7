"""The typed facts in which a probe says what happened to a job.

Verdicts, signatures and blame read these, and never a sentence of ours, so that a message can be
reworded freely. The values are stored, so changing one needs a migration.
"""

from __future__ import annotations

from enum import Enum


class _StrEnum(str, Enum):
    """Stands in for `enum.StrEnum`, which Python 3.8 lacks."""

    def __str__(self) -> str:
        return str(self.value)


class Stage(_StrEnum):
    """The stages of a job, in the order in which it goes through them."""

    VALIDATE = "validate"
    IMPORT = "import"
    TRANSFORM = "transform"
    CODEGEN = "codegen"
    RUN = "run"
    COMPARE = "compare"


class Phase(_StrEnum):
    """Which calls of a language model a job makes."""

    PREFILL = "prefill"  # the one on the prompt, which gives the first token
    DECODE = "decode"  # each later one, on the cache


class Wrong(_StrEnum):
    """What is wrong with the outputs of a mismatch."""

    VALUES = "values"
    SHAPE = "shape"
    DTYPE = "dtype"
    INPUTS = "inputs"  # The call wrote to one of them.


class AtFault(_StrEnum):
    """Which part of a compiler made the outputs wrong, as its unoptimised run tells."""

    KERNEL = "kernel"
    OPTIMIZER = "optimizer"


class Compared(_StrEnum):
    """How deeply a job's outputs were compared."""

    VALUES = "values"
    OWN_RUN = "own-run"  # values, but only with those of the build's own unoptimised run
    SHAPES = "shapes"  # and dtypes, but no number
    NOTHING = "nothing"


class Cause(_StrEnum):
    """Why a job failed or fell short, where that is zoowatch's own observation."""

    NO_SUCH_PASS = "no-such-pass"
    NO_SUCH_MODULE = "no-such-module"
    NO_SUCH_TEST = "no-such-test"
    SKIPPED_TEST = "skipped-test"  # by pytest, or as an expected failure
    MAY_LACK_PACKAGE = "may-lack-package"  # A test needs a module or a plugin that is not there.
    NO_SUCH_PIPELINE = "no-such-pipeline"
    TAKES_NO_FLAGS = "takes-no-flags"
    UNCALLABLE_PASS = "uncallable-pass"
    UNFITTING_DATA = "unfitting-data"
    OTHER_LIBRARIES = "other-libraries"  # A commit's Python does not fit a release's libraries.
    TIME_LIMIT = "time-limit"
    MEMORY_LIMIT = "memory-limit"
    SIGNAL = "signal"
    EXIT = "exit"
    SILENT_PASS_FAILURE = "silent-pass-failure"  # The compiler went on, and gave no reason.
    GPU_CODE_NOT_COMPILED = "gpu-code-not-compiled"  # of a job that passes all the same


# The passes in which a vendor's tool reads a job's GPU code. One that accepts it is among the
# job's checkers.
GPU_TOOLS = frozenset({"nvrtc", "ptxas", "spirv-val", "clang"})
