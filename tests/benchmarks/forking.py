"""The loop of the floors."""

import os


def on_every_core(work, items):
    """A fork for each item. `work` returns whether the model ran."""
    running, statuses = 0, []
    for item in items:
        if running == len(os.sched_getaffinity(0)):
            statuses.append(os.wait()[1])
            running -= 1
        if not os.fork():
            os._exit(0 if work(item) else 1)
        running += 1
    for _ in range(running):
        statuses.append(os.wait()[1])
    # Many models fail on any compiler. But a loop that is itself broken would be a false floor.
    assert statuses.count(0) > len(items) / 4, f"Only {statuses.count(0)} models ran."
