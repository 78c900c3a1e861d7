"""Compares the outputs of a model that has no reference with those of the build before."""

import sys

from zoowatch.zoo.records.results import Result


def how_outputs_moved(old: Result, new: Result) -> str | None:
    """Say how the outputs of `new` differ from those of `old`, if rounding does not explain it."""
    if old.checksums is None or new.checksums is None:
        return None
    if len(old.checksums) != len(new.checksums):
        return f"It gives {len(new.checksums)} output tensors, and gave {len(old.checksums)}."
    for index, (before, after) in enumerate(zip(old.checksums, new.checksums, strict=True)):
        if before["type"] != after["type"]:
            return f"Output {index} is {after['type']}, and was {before['type']}."
        sums = zip(before["sums"], after["sums"], before["allowed"], after["allowed"], strict=False)
        drift = 0.0
        for old_sum, new_sum, old_bound, new_bound in sums:
            # A build whose outputs are erratic must not excuse itself with that.
            bound = max(min(old_bound, new_bound), sys.float_info.min)
            drift = max(drift, abs(new_sum - old_sum) / bound)
        if drift > 1:
            size = f"{drift:,.1f}×" if drift < 1e6 else "far"
            return f"Output {index} has moved {size} further than rounding explains."
    return None
