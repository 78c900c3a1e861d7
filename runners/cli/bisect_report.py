"""What `bisect` prints at its end."""

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.cli.diff_report import print_reasons
from zoowatch.runners.cli.terminal import headline, indented, out, plain
from zoowatch.zoo.analysis.diff import Diff
from zoowatch.zoo.analysis.verdicts.printed import PRINTED
from zoowatch.zoo.records.searches import Finding, Search, Status
from zoowatch.zoo.records.specs import abbreviate, parse_single
from zoowatch.zoo.support.words import count, listing

MOST_CANDIDATES = 12
MESSAGE_LINES = 4


def print_search(search: Search, diff: Diff, pipelines: list[str], catalog: Catalog) -> None:
    for finding in search.findings:
        out.print()
        _print_finding(finding, search.fix, catalog)
    if not search.findings:
        sought, other = ("fix", diff.regressions) if search.fix else ("regression", diff.fixes)
        ends = abbreviate(f"{search.good} and {search.bad}")
        out.print(f"\nNo {sought} between {ends} in {count(diff.paired, 'job')}, so no culprit.")
        out.print(plain(f"Pipelines tried: {', '.join(pipelines)}. Name others with --pipeline."))
        printing = [each for each in diff.changed if each.first.kind == PRINTED]
        if printing:
            out.print(
                "A script prints something else, which `zoowatch diff` shows. To follow that, give "
                "--pattern a regular expression that matches a line on one of the two builds only."
            )
        if len(diff.changed) > len(printing) or diff.still_failing:
            out.print("Some jobs fail at both ends, and so cannot be bisected: try other ends.")
        if other:
            out.print(
                f"They differ the other way: try {'without' if search.fix else 'with'} --fix."
            )
    print_reasons("Flaky at an end", diff.flaky)
    print_reasons("Untested at an end", diff.untested)
    builds = f"{count(search.native_builds, 'native build')} in {search.native_seconds:,.0f} s"
    cost = f", with {builds}" if search.native_builds else ""
    out.print(f"\nTested {count(search.tested, 'revision')}{cost}.")


def _print_finding(finding: Finding, fix: bool, catalog: Catalog) -> None:
    out.print(plain(finding.title(fix)), style="bold")
    lines = [
        *_candidates(finding, catalog),
        *filter(None, [finding.link, finding.note]),
        finding.failure,
        f"{count(len(finding.models), 'model')}: {listing(finding.models, 12)}",
    ]
    if finding.status == Status.FOUND:
        lines.append(f"Last {'bad' if fix else 'good'} build: {abbreviate(finding.last_before)}")
    out.print(indented("\n".join(lines), 2))
    message = [headline(line, 400) for line in finding.message.splitlines() if line.strip()]
    out.print(indented("\n".join(message[:MESSAGE_LINES])), style="dim")


def _candidates(finding: Finding, catalog: Catalog) -> list[str]:
    if finding.status != Status.HIDDEN:
        return [f"{finding.subject} ({finding.author})"] if finding.subject else []
    spec, shown = parse_single(finding.first_after), finding.candidates[:MOST_CANDIDATES]
    if spec.kind == "git":
        describe = catalog.commits(spec.compiler).repository.commit
        shown = [f"{commit[:10]} {describe(commit).subject}" for commit in shown]
    rest = len(finding.candidates) - len(shown)
    return shown + ([f"and {rest} more, which --json lists"] if rest else [])
