"""What `bisect` prints at its end."""

from collections import defaultdict

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.cli.diff_report import print_reasons
from zoowatch.runners.cli.terminal import headline, indented, out, plain
from zoowatch.zoo.analysis.regressions.headlines import about
from zoowatch.zoo.analysis.regressions.placing import searched_job
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.targets import for_targets
from zoowatch.zoo.analysis.verdicts.printed import PRINTED
from zoowatch.zoo.records.searches import Finding, Status
from zoowatch.zoo.records.specs import abbreviate, parse_single
from zoowatch.zoo.reports.diff_results import BisectResult
from zoowatch.zoo.reports.sections import Topic
from zoowatch.zoo.support.words import count, listing

MOST_CANDIDATES = 12
MESSAGE_LINES = 4


def print_search(result: BisectResult, catalog: Catalog) -> None:
    """Print the findings of `result`, the jobs that it could not search, and what it cost."""
    search = result.search
    comparison = result.comparison
    diff = comparison.diff
    regressions = defaultdict(list)
    for regression in comparison.regressions + comparison.known + comparison.fixes:
        for member in regression.members:
            regressions[searched_job(member.change)].append(regression)
    by_answer = defaultdict(list)
    for finding in search.findings:
        by_answer[finding.title(search.fix), finding.last_before].append(finding)
    for effects in by_answer.values():
        out.print()
        _print_answer(effects[0], search.fix, catalog)
        for finding in effects:
            alike = [regression for job in finding.jobs for regression in regressions[job]]
            _print_effect(finding, list(dict.fromkeys(alike)), diff.targets)
    if not search.findings:
        _print_why_no_culprit(result)
    print_reasons("Flaky at an end", diff.flaky, diff.targets)
    print_reasons("Untested at an end", diff.untested, diff.targets)
    cost = ""
    if search.native_builds:
        builds = count(search.native_builds, "native build")
        cost = f", with {builds} in {search.native_seconds:,.0f} s"
    out.print(f"\nTested {count(search.tested, 'revision')}{cost}.")


def _print_why_no_culprit(result: BisectResult) -> None:
    search = result.search
    diff = result.comparison.diff
    sought = "fix" if search.fix else "regression"
    ends = abbreviate(f"{search.good} and {search.bad}")
    out.print(f"\nNo {sought} between {ends} in {count(diff.paired, 'job')}, so no culprit.")
    pipelines = ", ".join(result.pipelines)
    out.print(plain(f"Pipelines tried: {pipelines}. Name others with --pipeline."))
    changed_kinds = {change.kind for change in diff.changes_towards("changed")}
    if PRINTED in changed_kinds:
        out.print(
            "A script prints something else, which `zoowatch diff` shows. To follow that, give "
            "--pattern a regular expression that matches a line on one of the two builds only."
        )
    if changed_kinds - {PRINTED} or diff.still_failing:
        out.print("Some jobs fail at both ends, and so cannot be bisected: try other ends.")
    if diff.changes_towards("regression" if search.fix else "fix"):
        out.print(f"They differ the other way: try {'without' if search.fix else 'with'} --fix.")


def _print_answer(finding: Finding, fix: bool, catalog: Catalog) -> None:
    out.print(plain(finding.title(fix)), style="bold")
    lines = _candidates(finding, catalog)
    if finding.link:
        lines.append(finding.link)
    if finding.status == Status.FOUND:
        lines.append(f"Last {'bad' if fix else 'good'} build: {abbreviate(finding.last_before)}")
    if lines:
        out.print(indented("\n".join(lines), 2))


def _print_effect(finding: Finding, regressions: list[Regression], among: set[str]) -> None:
    """Print one failure that a search followed, with the ids of the `regressions` that have it."""
    title = about(regressions[0], finding.failure) if regressions else finding.failure
    out.print(indented(title, 2))
    targets = for_targets({job.target for job in finding.jobs}, among)
    lines = [f"{count(len(finding.models), 'model')}{targets}: {listing(finding.models, 12)}"]
    if finding.note:
        lines.append(finding.note)
    out.print(indented("\n".join(lines)))
    message = [headline(line, 400) for line in finding.message.splitlines() if line.strip()]
    out.print(indented("\n".join(message[:MESSAGE_LINES])), style="dim")
    for regression in regressions:
        if regression.is_open:
            out.print(indented(f"{Topic.ID}: {regression.id}"), style="dim")


def _candidates(finding: Finding, catalog: Catalog) -> list[str]:
    """Describe the culprit of `finding`, or if that is hidden, each revision that it may be."""
    if finding.status != Status.HIDDEN:
        return [f"{finding.subject} ({finding.author})"] if finding.subject else []
    spec = parse_single(finding.first_after)
    shown = finding.candidates[:MOST_CANDIDATES]
    if spec.kind == "git":
        describe = catalog.commits(spec.compiler).repository.commit
        shown = [f"{commit[:10]} {describe(commit).subject}" for commit in shown]
    rest = len(finding.candidates) - len(shown)
    if rest:
        shown.append(f"and {rest} more, which --json lists")
    return shown
