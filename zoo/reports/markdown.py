"""A report as a comment on a pull request."""

import re

from zoowatch.zoo.analysis.regressions import Transition
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.searches import Status
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.content import Entry, Report
from zoowatch.zoo.support.words import count, first_line, listing, place

LONGEST = 60_000  # GitHub takes 65,536 characters.
_MOST_ENTRIES = 20
_LONGEST_MESSAGE = 1_200
_SYMBOLS = {"regressions": "❌", "clean": "✅", "none": "❓"}
# GitHub looks for these in the rendered text, where a backslash is gone. A space of no width
# after the match breaks them: @team, a@b.org, #12, GH-12, https://…, www.… and :emoji:.
_SPECIAL_TO_GITHUB = re.compile(
    r"(?<![a-z\d])@|@(?=[\w\\.-]*\.[a-z]+\b)|#|\bgh-(?=\d)|:(?=//|[\w\\+-]+:(?!:))|\bwww(?=\.)",
    re.ASCII | re.IGNORECASE,
)


def plain(text: str) -> str:
    """With no markup, and nothing that GitHub would make a mention, a link or an emoji."""
    escaped = re.sub(r"([\\`*_{}\[\]<>#|~$&!])", r"\\\1", " ".join(text.split()))
    return _SPECIAL_TO_GITHUB.sub("\\g<0>\u200b", escaped)


def code(text: str, block: bool = False) -> str:
    fence = "`" * max([3 if block else 1, *(len(run) + 1 for run in re.findall("`+", text))])
    if block:
        return f"{fence}text\n{text}\n{fence}"
    pad = " " if "`" in text else ""
    return f"{fence}{pad}{' '.join(text.split())}{pad}{fence}"


def _link(address: str) -> str:
    is_web = re.fullmatch(r"https?://[^\s<>]+", address)
    return f"<{address}>" if is_web else plain(address)


def models_of(entry: Entry, most: int) -> str:
    return listing(list(map(code, entry.regression.models)), most)


def _failure(entry: Entry) -> str:
    change = entry.regression.change
    return plain(f"{change.kind}{place(entry.regression.pass_name, change.signature.stage)}")


def _commit(transition: Transition | None) -> list[str]:
    finding = transition.finding if transition else None
    if finding is None:
        return []
    facts = []
    if finding.subject:
        role = "First shows at" if finding.is_uncovering else "Commit"
        commit = code(finding.first_after.partition("@git:")[2][:10])
        author = f", by {plain(finding.author)}" if finding.author else ""
        facts.append(f"{role}: {commit} {code(finding.subject)}{author}")
    elif finding.status == Status.HIDDEN:
        facts.append(f"Candidates: {listing([code(c[:10]) for c in finding.candidates], 12)}")
    return facts + ([plain(first_line(finding.note, 600))] if finding.note else [])


def _triage(entry: Entry) -> str:
    triage = entry.triage
    return f"{plain(triage.text)} {_link(triage.link or '')}".strip() if triage else ""


def in_full(entry: Entry, links: list[str]) -> str:
    regression, change = entry.regression, entry.regression.change
    facts = [
        f"{code(change.kind)}: {models_of(entry, 12)}",
        *([f"Pass: {code(regression.pass_name)}"] if regression.pass_name else []),
        *_commit(regression.onset),
        *(f"In common: {plain(hint)}" for hint in entry.hints[:1]),
        *(["The dashboard offers a bundle for the bug report."] if entry.has_bundle else []),
        *map(_link, links),
        *filter(None, [_triage(entry)]),
    ]
    parts = [f"### {plain(entry.title)}", "\n".join(f"- {fact}" for fact in facts)]
    parts += [code(change.message[:_LONGEST_MESSAGE], block=True)] if change.message else []
    commands = {"To reproduce it": entry.reproduce, "To find the commit": entry.command}
    commands["To acknowledge it"] = entry.ack
    return "\n\n".join(
        [*parts, *(f"{aim}: {code(line)}" for aim, line in commands.items() if line)]
    )


def section(title: str, lines: list[str]) -> list[str]:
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
    warned = [
        (each, text) for each in report.known if (text := each.triage and each.triage.warning)
    ]
    parts = [
        f"## {symbol} zoowatch: {plain(report.summary)}",
        f"{old} → {new}: {tally or 'no job'}.{untested} {comparison.diff.caveat or ''}".strip(),
        *map(plain, [*_never_run(comparison.results), *report.notes]),
        *(
            f"⚠️ {models_of(each, 4)}, {_failure(each)}: {plain(warning)} The signature is "
            f"{code(each.regression.signature_id)}."
            for each, warning in warned[:_MOST_ENTRIES]
        ),
    ]
    if problem := comparison.new.problem:
        log = (comparison.new.log or "").splitlines()[-20:]
        parts.append(code("\n".join([problem, *log])[-_LONGEST_MESSAGE * 3 :], block=True))
    parts += (in_full(each, each.links) for each in report.regressions[:_MOST_ENTRIES])
    for title, lines in {
        "More regressions": [plain(each.title) for each in report.regressions[_MOST_ENTRIES:]],
        "Fixes": [
            " ".join([f"{plain(e.title)}: {models_of(e, 4)}", *map(_link, e.links)])
            for e in report.fixes
        ],
        "Failing in another way than before": [
            f"{listing(list(map(code, each.models)), 4)}: {plain(each.title)} "
            + code(first_line(each.first.message))
            for each in comparison.diff.changed
        ],
        "Untested": [
            f"{listing(list(map(code, names)), 4)}: {plain(why)}"
            for why, names in report.gaps.items()
        ],
        "Flaky": _names(comparison.diff.flaky),
        "Taken out of the zoo": _names(comparison.diff.removed),
        "Still open": [
            f"{plain(each.title)}: {models_of(each, 4)} (id {code(each.exact_id)}). "
            f"{_triage(each)}".strip()
            for each in sorted(report.older, key=lambda each: each.triage is None)
        ],
        "Known failures": _excused(report, accepted=False),
        "Accepted changes": _excused(report, accepted=True),
        "Listed as known, and passing": [
            f"{code(name)}: {listing(list(map(code, models)))}"
            for name, models in comparison.now_passing.items()
        ],
        "Suspects, not confirmed": [plain(str(each)) for each in comparison.suspects],
    }.items():
        parts += section(title, lines)
    parts += map(plain, comparison.timing_notes)
    return fitted(parts)


def _excused(report: Report, accepted: bool) -> list[str]:
    return [
        f"{models_of(each, 4)}, {_failure(each)}. {_triage(each)}"
        for each in report.known
        if each.triage and (each.triage.state == "accepted") == accepted
    ]


def fitted(paragraphs: list[str], reserved: int = 0) -> str:
    """Whole paragraphs are left out from the end, so that no code block is left open."""
    parts = list(paragraphs)
    while len(parts) > 1 and sum(map(len, parts)) + 2 * len(parts) + reserved > LONGEST:
        parts[-2:] = [
            "The rest is too long to show. `zoowatch report --format json` has everything."
        ]
    return "\n\n".join(parts) + "\n"
