"""Adds up which undone fixes were caught."""

from tests.benchmarks.undone_fixes.fixes import AREAS, OTHER


def score_lines(caught_by_area, left_out):
    """Returns the table of the score. `caught_by_area` tells of each fix whether it was caught."""
    rows = {area: caught_by_area[area] for area in AREAS if caught_by_area.get(area)}
    named, everything = [], []
    for area, caught in rows.items():
        everything += caught
        if area != OTHER:
            named += caught
    if named and OTHER in rows:
        rows["all but other"] = named
    if everything:
        rows["all"] = everything
    lines = []
    for name, caught in rows.items():
        share = 100 * sum(caught) // len(caught)
        lines.append(f"{name:14}{sum(caught):3} of {len(caught):3} caught ({share}%)")
    return [*lines, f"{left_out} left out, as their own tests pass without them"]
