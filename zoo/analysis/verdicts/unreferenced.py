"""Compares the outputs of a model that has no reference with those of the build before."""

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
        for old_sum, new_sum, old_bound, new_bound in sums:
            # A build whose outputs are erratic must not excuse itself with that.
            if abs(new_sum - old_sum) > min(old_bound, new_bound):
                return f"Output {index} has moved further than rounding explains."
    return None
