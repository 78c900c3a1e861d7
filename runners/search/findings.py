"""Groups the verdicts of single jobs into what a person reads."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from runners.builds.commits import Commits
from runners.search.bisection import Verdict
from runners.search.laboratory import Laboratory, Question
from runners.search.revisions import Revisions
from zoo.analysis.verdicts import Seen
from zoo.searches import Finding, Status


def findings_of(
    verdicts: Mapping[Question, Verdict], revisions: Revisions, lab: Laboratory
) -> list[Finding]:
    """One for each signature and culprit."""
    groups = defaultdict(list)
    for question, verdict in verdicts.items():
        # Where a flaky job's search happened to end says nothing.
        groups[question.change.signature, verdict.status == Status.FLAKY or verdict].append(
            question
        )
    findings = []
    for questions in groups.values():
        change, verdict = questions[0].change, verdicts[questions[0]]
        hiding = (
            _what_hides(questions[0], verdict, lab) if verdict.status == Status.HIDDEN else None
        )
        finding = Finding(
            status=verdict.status,
            candidates=list(verdict.candidates),
            last_before=revisions.label(verdict.before),
            first_after=revisions.label(verdict.after),
            kind=change.kind,
            stage=change.signature.stage,
            pass_name=change.pass_name,
            message=change.message,
            models=sorted({name for q in questions for name in q.stands_for or [q.job.model.name]}),
            pipelines=sorted(
                {name for q in questions for name in q.pipelines or [q.job.pipeline.name]}
            ),
            note=" ".join(filter(None, [hiding, verdict.note])) or None,
        )
        is_placed = verdict.status in (Status.FOUND, Status.HIDDEN) or verdict.uncovers
        if isinstance(revisions, Commits) and is_placed:
            finding = _with_pull_request(finding, verdict, revisions)
        findings.append(finding)
    return findings


def _with_pull_request(finding: Finding, verdict: Verdict, commits: Commits) -> Finding:
    """A commit that names no PR belongs to that of the merge that brought it in."""
    describe = commits.repository.commit
    if len(verdict.candidates) == 1 or verdict.uncovers:
        culprit = describe(verdict.after)
        named = next((c for c in [culprit, *map(describe, verdict.merges)] if c.pr), culprit)
        finding = replace(finding, subject=culprit.subject, author=culprit.author)
        return replace(finding, pr=named.pr, link=commits.link(named.id))
    merge = describe(verdict.merges[0] if verdict.merges else verdict.after)
    is_one_merge = verdict.merges or merge.parents[:1] == [verdict.before]
    if (
        merge.pr
        and is_one_merge
        and {describe(c).pr for c in verdict.candidates} <= {None, merge.pr}
    ):
        return replace(finding, pr=merge.pr, link=commits.link(merge.id))
    return finding


def _what_hides(question: Question, verdict: Verdict, lab: Laboratory) -> str:
    seen = lab.seen(question)
    masked = [lab.results[question, c] for c in verdict.candidates if seen.get(c) is Seen.MASKED]
    if question.stopwatch:
        masked = [
            replace(r, message="a time too close to call") if r.outcome == "pass" else r
            for r in masked
        ]
    reasons = {(result.message or result.outcome).partition("\n")[0][:200] for result in masked}
    untested = sum(candidate not in seen for candidate in verdict.candidates)
    rest = f" {untested} of the candidates were not tried." if untested else ""
    return f"Hidden by: {'; '.join(sorted(reasons)[:3]) or 'a fork that cannot be tested.'}{rest}"
