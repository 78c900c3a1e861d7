"""The loop of the floors."""

import os


def on_every_core(work, items):
    """A fork for each item."""
    running = 0
    for item in items:
        if running == len(os.sched_getaffinity(0)):
            os.wait()
            running -= 1
        if not os.fork():
            work(item)
            os._exit(0)
        running += 1
    for _ in range(running):
        os.wait()
