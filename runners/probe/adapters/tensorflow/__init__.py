"""TensorFlow: Grappler, the TFLite converter, and XLA."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter


def pick(variant: str | None) -> type[Adapter]:
    from zoowatch_probe.adapters.tensorflow.adapter import TensorFlowAdapter

    return TensorFlowAdapter
