"""Apache TVM."""

from __future__ import annotations

import importlib.util

from zoowatch_probe.adapter import Adapter


def pick(variant: str | None) -> type[Adapter]:
    """Choose Relay where the build has it, unless `variant` asks for Relax.

    A build that has both is kept for Relay's sake.
    """
    if variant != "relax" and importlib.util.find_spec("tvm.relay"):
        from zoowatch_probe.adapters.tvm.relay.adapter import RelayAdapter

        return RelayAdapter
    from zoowatch_probe.adapters.tvm.relax.adapter import RelaxAdapter

    return RelaxAdapter
