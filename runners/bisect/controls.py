"""Keeps a shifting dependency from passing for a commit's fault."""

from collections.abc import Sequence
from dataclasses import replace

from runners.bisect.bisection import Conclusion
from runners.bisect.tester import Question, RevisionTester
from runners.builds.commits import Commits
from zoo.analysis.verdicts import Seen
from zoo.builds import package_changes
from zoo.searches import Status
from zoo.words import listing


def control_for_packages(
    conclusion: Conclusion, questions: Sequence[Question], commits: Commits, tester: RevisionTester
) -> dict[Question, Conclusion]:
    """Where the two sides have different packages, test both under one set."""
    before, after = conclusion.before, conclusion.after
    shifted = listing(package_changes(tester.resolve(before).build, tester.resolve(after).build))
    if not shifted:
        return dict.fromkeys(questions, conclusion)
    new_code = tester.observe(questions, commits.resolve(after, packages_of=before))
    doubtful = [question for question in questions if new_code[question] is not Seen.AFTER]
    old_code = (
        tester.observe(doubtful, commits.resolve(before, packages_of=after)) if doubtful else {}
    )

    def judged(question: Question) -> Conclusion:
        if new_code[question] is Seen.AFTER or old_code[question] is Seen.BEFORE:
            holds = f"It holds with the same packages on both sides ({shifted})."
            return replace(conclusion, note=" ".join(filter(None, [conclusion.note, holds])))
        if commits.packages.requirements(before) != commits.packages.requirements(after):
            return replace(
                conclusion, note=f"It changes the requirements, and with them: {shifted}."
            )
        if new_code[question] is Seen.BEFORE or old_code[question] is Seen.AFTER:
            return Conclusion(
                Status.DEPENDENCY, before, after, note=f"Packages that changed: {shifted}."
            )
        note = f"Neither side can be tested with the other's packages, which differ: {shifted}."
        return replace(conclusion, status=Status.INCONCLUSIVE, note=note)

    return {question: judged(question) for question in questions}
