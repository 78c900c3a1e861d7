"""Keeps a change of packages, flavour or machine from passing for a revision's fault."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from zoowatch.runners.bisect.bisection import Conclusion
from zoowatch.runners.bisect.questions import Question
from zoowatch.runners.bisect.tester import RevisionTester
from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.analysis.regressions.placing import note_on_the_machine
from zoowatch.zoo.analysis.verdicts.changes import Seen
from zoowatch.zoo.records.builds import package_changes
from zoowatch.zoo.records.flavours import changed_flavour, flavour_label
from zoowatch.zoo.records.machines import what_differs
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.machines import stored_machine
from zoowatch.zoo.support.words import first_line, listing


def control_for_packages(
    conclusion: Conclusion, questions: Sequence[Question], commits: Commits, tester: RevisionTester
) -> dict[Question, Conclusion]:
    """Decides for each of `questions` whether the commit in `conclusion` or a package is at fault.

    Where the two sides have different packages, both are tested under one set. Releases get no
    such control, as a release's dependencies count as part of it.
    """
    before, after = conclusion.before, conclusion.after
    shifted = listing(_shifted_packages(tester.resolve(before), tester.resolve(after)))
    if not shifted:
        return dict.fromkeys(questions, conclusion)
    new_code = tester.observe(questions, commits.resolve(after, packages_of=before))
    doubtful = [question for question in questions if new_code[question] is not Seen.AFTER]
    old_code = {}
    if doubtful:
        old_code = tester.observe(doubtful, commits.resolve(before, packages_of=after))

    def judged(question: Question) -> Conclusion:
        if new_code[question] is Seen.AFTER or old_code[question] is Seen.BEFORE:
            note = f"The change also shows with the same packages on both sides ({shifted})."
            return conclusion.noting(note)
        if commits.packages.requirements(before) != commits.packages.requirements(after):
            note = f"The commit changes the requirements, and with them these packages: {shifted}."
            return conclusion.noting(note)
        if new_code[question] is Seen.BEFORE or old_code[question] is Seen.AFTER:
            note = f"Packages that changed: {shifted}."
            return Conclusion(Status.DEPENDENCY, before, after, note=note)
        note = f"Neither side can be tested with the other's packages, which differ: {shifted}."
        return replace(conclusion, status=Status.INCONCLUSIVE, note=note)

    return {question: judged(question) for question in questions}


def _shifted_packages(old: ResolvedBuild, new: ResolvedBuild) -> list[str]:
    """Describes each package that differs between `old` and `new`, and is not part of a commit."""
    from_folders: set[str] = set()
    for side in (old, new):
        if side.commit_source:
            from_folders.update(package.name for package in side.commit_source.folders)
    changes = package_changes(old.build, new.build)
    return [change for change in changes if change.partition(" ")[0] not in from_folders]


def control_for_flavour(conclusion: Conclusion, tester: RevisionTester) -> Conclusion:
    """Withdraws the release that `conclusion` blames, if the last good one is of another flavour.

    If both have the same label, whatever sets them apart came with the release, and is its doing.
    """
    before, after = conclusion.before, conclusion.after
    if not conclusion.is_placed or flavour_label(before) == flavour_label(after):
        return conclusion
    flavours = changed_flavour(tester.resolve(before).build, tester.resolve(after).build)
    if flavours is None:
        return conclusion
    return replace(conclusion, status=Status.INCONCLUSIVE, candidates=()).noting(str(flavours))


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
