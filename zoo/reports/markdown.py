"""A report as a comment on a pull request."""

import re

from zoo.analysis.regressions import Transition
from zoo.outcomes import Outcome
from zoo.reports.content import Entry, Report
from zoo.results import Result
from zoo.searches import Status
from zoo.specs import abbreviate
from zoo.words import count, first_line, listing, place

LONGEST = 60_000  # GitHub takes 65,536 characters.
_MOST_ENTRIES = 20
_LONGEST_MESSAGE = 1_200
_SYMBOLS = {"regressions": "❌", "clean": "✅", "none": "❓"}


def _plain(text: str) -> str:
    """With no markup, and no mention that would notify someone."""
    escaped = re.sub(r"([\\`*_{}\[\]<>#|~$&!])", r"\\\1", " ".join(text.split()))
    return re.sub(r"(?<!\w)@", "@\u200b", escaped)


def code(text: str, block: bool = False) -> str:
    fence = "`" * max([3 if block else 1, *(len(run) + 1 for run in re.findall("`+", text))])
    if block:
        return f"{fence}text\n{text}\n{fence}"
    pad = " " if "`" in text else ""
    return f"{fence}{pad}{' '.join(text.split())}{pad}{fence}"


def _link(address: str) -> str:
    is_web = re.fullmatch(r"https?://[^\s<>]+", address)
    return f"<{address}>" if is_web else _plain(address)


def _models(entry: Entry, most: int) -> str:
    return listing(list(map(code, entry.regression.models)), most)


def _failure(entry: Entry) -> str:
    change = entry.regression.change
    return _plain(f"{change.kind}{place(entry.regression.pass_name, change.signature.stage)}")


def _commit(transition: Transition | None) -> list[str]:
    finding = transition.finding if transition else None
    if finding is None:
        return []
    facts = []
    if finding.subject:
        role = "First shows at" if finding.is_uncovering else "Commit"
        commit = code(finding.first_after.partition("@git:")[2][:10])
        author = f", by {_plain(finding.author)}" if finding.author else ""
        facts.append(f"{role}: {commit} {code(finding.subject)}{author}")
    elif finding.status == Status.HIDDEN:
        facts.append(f"Candidates: {listing([code(c[:10]) for c in finding.candidates], 12)}")
    return facts + ([_plain(first_line(finding.note, 600))] if finding.note else [])


def _in_full(entry: Entry) -> str:
    regression, change = entry.regression, entry.regression.change
    facts = [
        f"{code(change.kind)}: {_models(entry, 12)}",
        *([f"Pass: {code(regression.pass_name)}"] if regression.pass_name else []),
        *_commit(regression.onset),
        *(f"In common: {_plain(hint)}" for hint in entry.hints[:1]),
        *(["The dashboard offers a bundle for the bug report."] if entry.has_bundle else []),
        *map(_link, entry.links),
    ]
    parts = [f"### {_plain(entry.title)}", "\n".join(f"- {fact}" for fact in facts)]
    parts += [code(change.message[:_LONGEST_MESSAGE], block=True)] if change.message else []
    commands = {"To reproduce it": entry.reproduce, "To find the commit": entry.command}
    return "\n\n".join(
        [*parts, *(f"{aim}: {code(line)}" for aim, line in commands.items() if line)]
    )


def _section(title: str, lines: list[str]) -> list[str]:
    rest = [f"and {len(lines) - _MOST_ENTRIES:,} more"] if len(lines) > _MOST_ENTRIES else []
    return (
        [f"### {title}\n\n" + "\n".join(f"- {line}" for line in lines[:_MOST_ENTRIES] + rest)]
        if lines
        else []
    )


def _names(results: list[Result]) -> list[str]:
    names = sorted({each.model for each in results})
    return [listing(list(map(code, names)), 12)] if names else []


def _never_run(results: list[Result]) -> list[str]:
    """A target or a pipeline that both builds skip changes no verdict, and must not go unseen."""
    notes = []
    for kind in ("pipeline", "target"):
        run = {getattr(each, kind) for each in results if each.outcome != Outcome.SKIPPED}
        if skipped := sorted({getattr(each, kind) for each in results} - run):
            notes.append(f"Every job of the {kind} {listing(skipped)} was skipped.")
    return notes


def as_markdown(report: Report) -> str:
    comparison = report.comparison
    old, new = (code(abbreviate(build.label)) for build in (comparison.old, comparison.new))
    untested = f" {count(report.untested, 'job')} untested." if report.untested else ""
    tally = ", ".join(f"{jobs:,} {outcome}" for outcome, jobs in report.outcomes.items())
    only_records = report.verdict == "clean" and (old == new or not comparison.diff.checked)
    symbol = "📋" if only_records else _SYMBOLS[report.verdict]
    parts = [
        f"## {symbol} zoowatch: {_plain(report.summary)}",
        f"{old} → {new}: {tally or 'no job'}.{untested} {comparison.diff.caveat or ''}".strip(),
        *map(_plain, [*_never_run(comparison.results), *report.notes]),
    ]
    if problem := comparison.new.problem:
        log = (comparison.new.log or "").splitlines()[-20:]
        parts.append(code("\n".join([problem, *log])[-_LONGEST_MESSAGE * 3 :], block=True))
    parts += map(_in_full, report.regressions[:_MOST_ENTRIES])
    for title, lines in {
        "More regressions": [_plain(each.title) for each in report.regressions[_MOST_ENTRIES:]],
        "Fixes": [
            " ".join([f"{_plain(e.title)}: {_models(e, 4)}", *map(_link, e.links)])
            for e in report.fixes
        ],
        "Failing in another way than before": [
            f"{listing(list(map(code, each.models)), 4)}: {_plain(each.title)} "
            + code(first_line(each.first.message))
            for each in comparison.diff.changed
        ],
        "Untested": [
            f"{listing(list(map(code, names)), 4)}: {_plain(why)}"
            for why, names in report.gaps.items()
        ],
        "Flaky": _names(comparison.diff.flaky),
        "Taken out of the zoo": _names(comparison.diff.removed),
        "Still open": [f"{_plain(each.title)}: {_models(each, 4)}" for each in report.older],
        "Known failures": [
            f"{_models(e, 4)}, {_failure(e)}: {_plain(why)} {_link(link)}"
            for e, why, link in report.known
        ],
        "Listed as known, and passing": [
            f"{code(name)}: {listing(list(map(code, models)))}"
            for name, models in comparison.now_passing.items()
        ],
        "Suspects, not confirmed": [_plain(str(each)) for each in comparison.suspects],
    }.items():
        parts += _section(title, lines)
    parts += map(_plain, comparison.timing_notes)
    while sum(map(len, parts)) + 2 * len(parts) > LONGEST:
        parts[-2:] = ["Cut here. `zoowatch report --format json` has everything."]
    return "\n\n".join(parts) + "\n"
