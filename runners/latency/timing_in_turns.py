"""What a node does to time jobs on any builds, each alone. It imports little."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.cluster.jobs import JobRequest, start_probe, untested
from zoowatch.runners.cluster.probes import machine
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.supervisor import Probe
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.support.errors import Untestable
from zoowatch_probe.protocol import Timed
from zoowatch_probe.server.threads import THREAD_VARIABLES

WORKING = (Outcome.PASS, Outcome.DEGRADED)


class Entry(NamedTuple):
    build: UsableBuild
    request: JobRequest


def time_in_turns(rows: list[list[Entry]], threads: int, rounds: int) -> Iterator[list[Attempt]]:
    """Yields the attempts of each row, whose entries are one model on several builds.

    They take turns, so that a machine whose speed drifts treats them alike. With several threads,
    each is first checked again, as a race shows only then.
    """
    env = dict.fromkeys(THREAD_VARIABLES, str(threads))
    probes: dict[object, tuple[Probe, object]] = {}

    def attempt(entry: Entry, timing: Timed | None) -> Attempt:
        build, request = entry
        key = build.build.label, request.requires
        try:
            if key not in probes or not probes[key][0].alive:
                probes[key] = start_probe(build, request.requires, env)
                stack.enter_context(probes[key][0])
            timed = replace(request.for_probe, timing=timing)
            seen = probes[key][0].ask(timed, request.timeout, request.memory)
        except Untestable as error:
            return untested(request.key, error.message)
        made = attempt_from(request.key, seen, request.timeout, request.memory, build.pass_rules)
        return replace(made, passes=[], ir=[], outputs=None)

    with ExitStack() as stack, machine(alone=True):
        for row in rows:
            checks = [attempt(entry, None) for entry in row] if threads > 1 else []
            attempts = [each for each in checks if each.outcome not in WORKING]
            for turn in range(rounds):
                failed = {each.job for each in attempts if each.outcome not in WORKING}
                order = row[::-1] if turn % 2 else row
                attempts += [attempt(e, Timed()) for e in order if e.request.key not in failed]
            yield attempts
