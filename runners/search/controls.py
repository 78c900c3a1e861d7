"""Keeps a shifting dependency from passing for a commit's fault."""

from collections.abc import Sequence
from dataclasses import replace

from runners.builds.commits import Commits
from runners.search.bisection import Verdict
from runners.search.laboratory import Laboratory, Question
from zoo.analysis.verdicts import Seen
from zoo.builds import package_changes
from zoo.searches import Status
from zoo.words import listing


def control_for_packages(
    verdict: Verdict, questions: Sequence[Question], commits: Commits, lab: Laboratory
) -> dict[Question, Verdict]:
    """Where the two sides have different packages, test both under one set."""
    before, after = verdict.before, verdict.after
    shifted = listing(package_changes(lab.ready(before).build, lab.ready(after).build))
    if not shifted:
        return dict.fromkeys(questions, verdict)
    new_code = lab.observe(questions, commits.ready(after, packages_of=before))
    doubtful = [question for question in questions if new_code[question] is not Seen.AFTER]
    old_code = lab.observe(doubtful, commits.ready(before, packages_of=after)) if doubtful else {}

    def judged(question: Question) -> Verdict:
        if new_code[question] is Seen.AFTER or old_code[question] is Seen.BEFORE:
            holds = f"It holds with the same packages on both sides ({shifted})."
            return replace(verdict, note=" ".join(filter(None, [verdict.note, holds])))
        if commits.packages.requirements(before) != commits.packages.requirements(after):
            return replace(verdict, note=f"It changes the requirements, and with them: {shifted}.")
        if new_code[question] is Seen.BEFORE or old_code[question] is Seen.AFTER:
            return Verdict(
                Status.DEPENDENCY, before, after, note=f"Packages that changed: {shifted}."
            )
        note = f"Neither side can be tested with the other's packages, which differ: {shifted}."
        return replace(verdict, status=Status.INCONCLUSIVE, note=note)

    return {question: judged(question) for question in questions}
