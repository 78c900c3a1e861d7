"""What a node does to time jobs on any builds, each alone. It imports little."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.jobs import JobRequest, start_probe, untested, with_files_beside
from zoowatch.runners.cluster.probes import HeldProbe, machine
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.zoo.records.outcomes import WORKING
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.support.errors import Untestable
from zoowatch_probe.protocol import Timed
from zoowatch_probe.server.threads import THREAD_VARIABLES


class Entry(NamedTuple):
    build: UsableBuild
    request: JobRequest


def time_in_turns(rows: list[list[Entry]], threads: int, rounds: int) -> Iterator[list[Attempt]]:
    """Yield the attempts of each of `rows`. A row is one model on several builds.

    The entries take turns, so that a machine whose speed drifts treats them alike. With several
    threads, each is first checked again, as a race shows only then.
    """
    env = dict.fromkeys(THREAD_VARIABLES, str(threads))
    probes: dict[object, HeldProbe] = {}

    def run(entry: Entry, timing: Timed | None) -> Attempt:
        build, request = entry
        key = build.build.label, request.requires, request.is_a_test
        try:
            with build.source.in_use():
                if key not in probes or not probes[key][0].alive:
                    probes[key] = start_probe(build, request, env)
                    stack.enter_context(probes[key][0])
                timed = replace(with_files_beside(request.for_probe), timing=timing)
                transcript = probes[key][0].ask(timed, request.timeout, request.memory)
        except Untestable as error:
            return untested(request.key, error.message)
        whole = attempt_from(
            request.key, transcript, request.timeout, request.memory, build.pass_rules
        )
        return replace(whole, passes=[], ir=[], outputs=None)

    with ExitStack() as stack, machine(alone=True):
        for row in rows:
            attempts = []
            if threads > 1:
                checks = [run(entry, timing=None) for entry in row]
                attempts = [check for check in checks if check.outcome not in WORKING]
            for turn in range(rounds):
                failed = {attempt.job for attempt in attempts if attempt.outcome not in WORKING}
                order = row[::-1] if turn % 2 else row
                for entry in order:
                    if entry.request.key not in failed:
                        attempts.append(run(entry, Timed()))
            yield attempts
