"""Turns the conclusions about single jobs into the findings that a search stores."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from zoowatch.runners.bisect.bisection import Conclusion
from zoowatch.runners.bisect.questions import Question
from zoowatch.runners.bisect.revisions import Revisions
from zoowatch.runners.bisect.suspects import in_words
from zoowatch.runners.bisect.tester import RevisionTester
from zoowatch.runners.builds.commits import Commits
from zoowatch.zoo.analysis.regressions.grouping import split_by_operator
from zoowatch.zoo.analysis.regressions.placing import searched_job
from zoowatch.zoo.analysis.verdicts.changes import Seen
from zoowatch.zoo.records.searches import Finding, SearchedJob, Status


def findings_of(
    conclusions: Mapping[Question, Conclusion], revisions: Revisions, tester: RevisionTester
) -> list[Finding]:
    """Make one finding for each regression and culprit, so that each gets its own pass."""
    groups = defaultdict(list)
    for question, conclusion in conclusions.items():
        # Where a flaky job's search happened to end says nothing.
        answer = Status.FLAKY if conclusion.status == Status.FLAKY else conclusion
        groups[question.change.signature, answer].append(question)

    parts: list[list[Question]] = []
    for alike in groups.values():
        parts += split_by_operator(alike).values()

    findings = []
    for questions in parts:
        change = questions[0].change
        conclusion = conclusions[questions[0]]
        jobs: list[SearchedJob] = []
        for question in questions:
            jobs += map(searched_job, question.stands_for or [question.change])
        note = conclusion.note or ""
        if conclusion.status == Status.HIDDEN:
            note = f"{_what_hides(questions[0], conclusion, tester)} {note}".strip()
        finding = Finding(
            status=conclusion.status,
            candidates=list(conclusion.candidates),
            last_before=revisions.label(conclusion.before),
            first_after=revisions.label(conclusion.after),
            kind=change.kind,
            stage=change.signature.stage,
            pass_name=change.pass_name,
            message=change.message,
            models=sorted({job.model for job in jobs}),
            pipelines=sorted({job.pipeline for job in jobs}),
            note=note or None,
            jobs=jobs,
        )
        is_placed = conclusion.is_placed or conclusion.status == Status.LIBRARIES
        if isinstance(revisions, Commits) and (is_placed or conclusion.uncovers):
            finding = _with_pull_request(finding, conclusion, revisions)
        findings.append(finding)
    return findings


def _with_pull_request(finding: Finding, conclusion: Conclusion, commits: Commits) -> Finding:
    """Add to `finding` the pull request that all candidates of `conclusion` belong to, if any.

    A commit that names no PR belongs to that of the merge that brought it in.
    """
    describe = commits.repository.commit
    if len(conclusion.candidates) == 1 or conclusion.uncovers:
        culprit = describe(conclusion.after)
        linked = culprit
        for commit in [culprit, *map(describe, conclusion.merges)]:
            if commit.pr:
                linked = commit
                break
        return replace(
            finding,
            subject=culprit.subject,
            author=culprit.author,
            pr=linked.pr,
            link=commits.link(linked.id),
        )

    merge = describe(conclusion.merges[0] if conclusion.merges else conclusion.after)
    is_one_merge = conclusion.merges or merge.parents[:1] == [conclusion.before]
    if not (merge.pr and is_one_merge):
        return finding
    named_prs = {describe(candidate).pr for candidate in conclusion.candidates}
    if named_prs <= {None, merge.pr}:
        return replace(finding, pr=merge.pr, link=commits.link(merge.id))
    return finding


def _what_hides(question: Question, conclusion: Conclusion, tester: RevisionTester) -> str:
    """Say why the candidates of `conclusion` could not be told apart, and which are likeliest."""
    seen = tester.seen(question)
    reasons = set()
    for candidate in conclusion.candidates:
        if seen.get(candidate) is not Seen.MASKED:
            continue
        result = tester.results[question, candidate]
        if question.timer and result.outcome == "pass":
            reasons.add("a time too close to call")
        else:
            reason = result.message or result.outcome
            reasons.add(reason.partition("\n")[0][:200])
    hiding = "; ".join(sorted(reasons)[:3]).rstrip(".") or "a fork that cannot be tested"
    sentences = [f"Hidden by: {hiding}."]

    untested = sum(candidate not in seen for candidate in conclusion.candidates)
    if untested:
        sentences.append(f"{untested} of the candidates were not tried.")
    ranking = in_words(tester.suspects(question, conclusion.candidates), conclusion.candidates)
    if ranking:
        sentences.append(ranking)
    return " ".join(sentences)
