"""TensorFlow: Grappler, the TFLite converter, and XLA."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.adapters.tensorflow.variables import set_variables


def pick(variant: str | None) -> type[Adapter]:
    set_variables()
    from zoowatch_probe.adapters.tensorflow.adapter import TensorFlowAdapter

    return TensorFlowAdapter
