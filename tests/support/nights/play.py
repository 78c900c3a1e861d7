"""Plays seeded histories, and holds every verdict against an oracle.

`python -m tests.support.nights.play HISTORIES [FIRST_SEED]` uses all cores.
"""

import argparse
import itertools
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.support.nights.made_up import MadeUpHistory, troubles_of
from tests.support.nights.real import RealHistory

REAL_EVERY = 33


def is_real(seed):
    return seed % REAL_EVERY == REAL_EVERY - 1


def play(seed):
    """Return how often each kind of event came about. A failure has the history as a note."""
    with tempfile.TemporaryDirectory() as folder:
        if is_real(seed):
            history = RealHistory(Path(folder), seed // REAL_EVERY)
        else:
            history = MadeUpHistory(Path(folder), seed)
        try:
            return history.play()
        except Exception as error:
            error.add_note("\n".join([f"Seed {seed}:", *history.log]))
            raise


def _outcome(seed, is_verbose):
    try:
        return Counter(play(seed))
    except Exception as error:
        if is_verbose:
            traceback.print_exception(error, limit=-3)
        kind = "real" if is_real(seed) else ", ".join(sorted(troubles_of(seed))) or "plain"
        print(f"Seed {seed} ({kind}) FAILS: {repr(error)[:150]}", flush=True)
        return Counter({"histories that FAIL": 1})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", type=int)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--only", choices=["real", "made-up"], help="skip the other seeds")
    parser.add_argument("--jobs", type=int, help="how many to play at once")
    parser.add_argument("--verbose", action="store_true", help="print each history that fails")
    options = parser.parse_args()

    seeds = itertools.count(options.first_seed)
    if options.only:
        seeds = (seed for seed in seeds if is_real(seed) == (options.only == "real"))
    seeds = list(itertools.islice(seeds, options.histories))
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(options.jobs) as pool:
        os.environ["ZOOWATCH_CACHE"] = cache
        counts = sum(pool.map(_outcome, seeds, itertools.repeat(options.verbose)), Counter())
    for what, number in sorted(counts.items()):
        print(f"{number:8,} {what}")
    seconds, used = time.monotonic() - began, os.times()
    cpu = used.children_user + used.children_system
    print(f"{len(seeds):,} histories in {seconds:,.0f} s, with {cpu:,.0f} s of CPU.")
    sys.exit(bool(counts["histories that FAIL"]))


if __name__ == "__main__":
    main()
