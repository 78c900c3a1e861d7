"""TensorFlow: Grappler, the TFLite converter, and XLA."""

from __future__ import annotations

from zoowatch_probe.adapter import Adapter
from zoowatch_probe.formats.frameworks import import_tensorflow


def pick(variant: str | None) -> type[Adapter]:
    import_tensorflow()
    from zoowatch_probe.adapters.tensorflow.adapter import TensorFlowAdapter

    return TensorFlowAdapter
