"""Tells a change of the machine from a search that went astray."""

from functools import partial

from zoowatch.runners.bisect.bisection import Conclusion
from zoowatch.runners.bisect.questions import Question
from zoowatch.runners.bisect.tester import RevisionTester
from zoowatch.zoo.analysis.regressions.placing import note_on_the_machine
from zoowatch.zoo.records.machines import what_differs
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.machines import stored_machine
from zoowatch.zoo.support.words import first_line


def control_for_machine(
    conclusion: Conclusion, question: Question, tester: RevisionTester, store: Store
) -> Conclusion:
    """Names the machine for an inconclusive `conclusion`, if an end no longer does what it did.

    That end has a new result for `question` on the same build, or it no longer builds.
    """
    change = question.change
    machines = partial(stored_machine, store)
    for end, first in [(conclusion.before, change.old), (conclusion.after, change.new)]:
        result = tester.results.get((question, end))
        if result and result.replaces(first):
            note = note_on_the_machine(first, result, machines)
            return Conclusion(Status.MACHINE, end, end, note=note)

    older = tester.build_of(conclusion.before)
    if older.problem and older.label == change.old.build:
        differences = what_differs(machines(change.old.machine), machines(change.new.machine))
        note = (
            f"{abbreviate(older.label)} no longer builds, so no commit can be blamed. "
            f"{differences} {first_line(older.problem)}"
        )
        return Conclusion(Status.MACHINE, conclusion.before, conclusion.after, note=note)
    return conclusion
