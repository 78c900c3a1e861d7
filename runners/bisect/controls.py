"""Keeps a shifting dependency, or another commit's outputs, from passing for a commit's fault."""

from collections.abc import Sequence
from dataclasses import replace

from zoowatch.runners.bisect.bisection import Conclusion
from zoowatch.runners.bisect.questions import Question
from zoowatch.runners.bisect.tester import RevisionTester
from zoowatch.runners.builds.commits import Commits
from zoowatch.zoo.analysis.verdicts.rules import Seen
from zoowatch.zoo.records.builds import package_changes
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.support.words import listing


def control_for_sharing(
    conclusion: Conclusion, question: Question, commits: Commits, tester: RevisionTester
) -> Conclusion:
    """A side that has another commit's outputs without proof is built, and tested again."""
    before, after = conclusion.before, conclusion.after
    if not (commits.has_build(before) and commits.has_build(after)):
        return conclusion
    doubts = {commit: commits.natives.unproven(commit) for commit in (before, after)}
    for commit, side in [(before, Seen.BEFORE), (after, Seen.AFTER)]:
        if doubts[commit] and tester.try_out(question, commits.with_own_build(commit)) is not side:
            note = (
                f"With a build of its own, {commit[:10]} gives another result than with the one "
                f"that it shared. So the build depends on {listing(doubts[commit])}, or on some "
                "of those. Add them to `native`, and search again."
            )
            return Conclusion(Status.INCONCLUSIVE, before, after, note=note)
    edited = commits.repository.changed_paths(before, after)
    if missing := [path for path in commits.natives.undeclared(after) if path in edited]:
        note = (
            f"The commit edits {listing(missing)}, which the build reads and `native` leaves out."
        )
        return conclusion.noting(note)
    return conclusion


def control_for_packages(
    conclusion: Conclusion, questions: Sequence[Question], commits: Commits, tester: RevisionTester
) -> dict[Question, Conclusion]:
    """Where the two sides have different packages, test both under one set."""
    before, after = conclusion.before, conclusion.after
    sides = tester.resolve(before), tester.resolve(after)
    # A package from a folder is part of the commit.
    own = {each.name for side in sides if side.commit_source for each in side.commit_source.folders}
    moved = package_changes(*(side.build for side in sides))
    shifted = listing([each for each in moved if each.partition(" ")[0] not in own])
    if not shifted:
        return dict.fromkeys(questions, conclusion)
    new_code = tester.observe(questions, commits.resolve(after, packages_of=before))
    doubtful = [question for question in questions if new_code[question] is not Seen.AFTER]
    old_code = (
        tester.observe(doubtful, commits.resolve(before, packages_of=after)) if doubtful else {}
    )

    def judged(question: Question) -> Conclusion:
        if new_code[question] is Seen.AFTER or old_code[question] is Seen.BEFORE:
            holds = f"The change also shows with the same packages on both sides ({shifted})."
            return conclusion.noting(holds)
        if commits.packages.requirements(before) != commits.packages.requirements(after):
            changes = (
                f"The commit changes the requirements, and with them these packages: {shifted}."
            )
            return conclusion.noting(changes)
        if new_code[question] is Seen.BEFORE or old_code[question] is Seen.AFTER:
            return Conclusion(
                Status.DEPENDENCY, before, after, note=f"Packages that changed: {shifted}."
            )
        note = f"Neither side can be tested with the other's packages, which differ: {shifted}."
        return replace(conclusion, status=Status.INCONCLUSIVE, note=note)

    return {question: judged(question) for question in questions}
