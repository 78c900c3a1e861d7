"""Finds the transformer or rewrite rule behind a failure, by making sessions without each."""

from __future__ import annotations

import re
import time
from typing import Callable, Iterable, NamedTuple, Sequence

from zoowatch_probe.adapters.onnxruntime.logs import Transformer
from zoowatch_probe.job.trials import in_fork

# Tells whether all is well without the named optimizers. It may also raise, or die.
Trial = Callable[[Sequence[str]], object]

_SECONDS = 60
# No log names the rules inside a rule-based transformer. A build ignores a name that it lacks.
_RULES = """
    EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout ExpandElimination
    CastElimination CastChainElimination PreShapeNodeElimination NoopElimination DivMulFusion
    FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion
    ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion LabelEncoderFusion ClipQuantRewrite
    ReluQuantRewrite
"""
# The transformers in their order, for the releases that log none: 1.16 and before.
_UNLOGGED = """
    Level1_RuleBasedTransformer DoubleQDQPairsRemover ConstantSharing
    CommonSubexpressionElimination ConstantFolding MatMulAddFusion ReshapeFusion
    QDQPropagationTransformer TransposeOptimizer QDQS8ToU8Transformer QDQSelectorActionTransformer
    GemmActivationFusion MatMulIntegerToFloatFusion DynamicQuantizeMatMulFusion
    ConvActivationFusion GeluFusion LayerNormFusion SimplifiedLayerNormFusion AttentionFusion
    EmbedLayerNormFusion GatherToSplitFusion GatherToSliceFusion MatmulTransposeFusion
    BiasGeluFusion SkipLayerNormFusion FastGeluFusion QuickGeluFusion BiasSoftmaxFusion
    BiasDropoutFusion MatMulScaleFusion MatMulActivationFusion QDQFinalCleanupTransformer
    NchwcTransformer NhwcTransformer ConvAddActivationFusion
"""
# A fusion that is tried at two levels has a name for each.
_SUFFIXES = ("", "L1", "L2", "_CPUExecutionProvider")


class Culprit(NamedTuple):
    transformer: str
    rule: str | None

    @property
    def name(self) -> str:
        return self.rule or self.transformer


def behind_wrong_outputs(ran: Sequence[Transformer], trial: Trial) -> Culprit | None:
    """Find which of the transformers that `ran` must be left out for `trial` to hold.

    The last that changed the graph goes first, as an earlier may only have prepared its pattern.
    """
    if not ran:
        return _first_that_mends(reversed(_UNLOGGED.split()), trial)
    changing = [transformer.name for transformer in reversed(ran) if transformer.has_changed]
    if culprit := _first_that_mends(changing, trial):
        return culprit
    # Another, with the same fault, may take its place when it is disabled.
    idle = [transformer.name for transformer in ran if transformer.name not in changing]
    if not idle:
        return None
    return _first_that_mends(changing, lambda disabled: trial([*disabled, *idle]))


def behind_failure(
    ran: Sequence[Transformer], order: Sequence[str], trial: Trial
) -> Culprit | None:
    """Find the transformer without which `trial` makes the session that failed after those `ran`.

    `order` has the transformers that this build logs for a model that none of them changes.
    """
    if not order:
        return _first_that_mends(reversed(_UNLOGGED.split()), trial)
    if ran and ran[-1].end is None:
        return _first_that_mends([ran[-1].name], trial)
    last = ran[-1].name if ran else None
    following = [name for before, name in zip([None, *order], order) if before == last]
    changing = [transformer.name for transformer in reversed(ran) if transformer.has_changed]
    return _first_that_mends([*following, *changing, *order], trial)


def spellings_of(transformer: str) -> list[str]:
    """List the names that must be disabled to leave `transformer` out at every level."""
    stem = re.sub(f"({'|'.join(_SUFFIXES)})$", "", transformer)
    return [stem + suffix for suffix in _SUFFIXES]


def _first_that_mends(names: Iterable[str], trial: Trial) -> Culprit | None:
    deadline = time.monotonic() + _SECONDS
    for name in dict.fromkeys(names):
        if _holds(trial, spellings_of(name), deadline):
            return Culprit(name, _rule_that_mends(name, trial, deadline))
    return None


def _rule_that_mends(transformer: str, trial: Trial, deadline: float) -> str | None:
    if "RuleBased" in transformer:
        for rule in reversed(_RULES.split()):
            if _holds(trial, [rule], deadline):
                return rule
    return None


def _holds(trial: Trial, disabled: Sequence[str], deadline: float) -> bool:
    return bool(in_fork(lambda: trial(disabled), deadline))
