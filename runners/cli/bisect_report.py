"""What `bisect` prints at its end."""

from collections import defaultdict

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.cli.diff_report import print_reasons
from zoowatch.runners.cli.terminal import headline, indented, out, plain
from zoowatch.zoo.analysis.regressions.placing import searched_job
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
    ids = defaultdict(list)
    for regression in comparison.regressions + comparison.known:
        for member in regression.members:
            ids[searched_job(member.change)].append(regression.id)
    for finding in search.findings:
        out.print()
        _print_finding(finding, search.fix, catalog, diff.targets)
        regression_ids: set[str] = set()
        for job in finding.jobs:
            regression_ids.update(ids[job])
        for key in sorted(regression_ids):
            out.print(indented(f"{Topic.ID}: {key}", 2), style="dim")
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


def _print_finding(finding: Finding, fix: bool, catalog: Catalog, among: set[str]) -> None:
    out.print(plain(finding.title(fix)), style="bold")
    lines = _candidates(finding, catalog)
    if finding.link:
        lines.append(finding.link)
    if finding.note:
        lines.append(finding.note)
    lines.append(finding.failure)
    targets = for_targets({job.target for job in finding.jobs}, among)
    lines.append(f"{count(len(finding.models), 'model')}{targets}: {listing(finding.models, 12)}")
    if finding.status == Status.FOUND:
        lines.append(f"Last {'bad' if fix else 'good'} build: {abbreviate(finding.last_before)}")
    out.print(indented("\n".join(lines), 2))
    message = [headline(line, 400) for line in finding.message.splitlines() if line.strip()]
    out.print(indented("\n".join(message[:MESSAGE_LINES])), style="dim")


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
