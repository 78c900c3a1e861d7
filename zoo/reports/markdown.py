"""A report as a comment on a pull request."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from zoowatch.zoo.analysis.regressions.headlines import symptom, with_operators
from zoowatch.zoo.analysis.regressions.regression import Regression
from zoowatch.zoo.analysis.targets import by_target, for_targets
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.content import Report, models_by_reason
from zoowatch.zoo.reports.entries import Entry, command_text
from zoowatch.zoo.reports.sections import (
    Code,
    Link,
    Phrase,
    Topic,
    model_names,
    sections_of,
    triage_lines,
)
from zoowatch.zoo.support.words import count, first_line, listing, place

LONGEST = 60_000  # GitHub takes 65,536 characters.
_MOST_ENTRIES = 20
_LONGEST_MESSAGE = 1_200
_LOG_LINES = 20
_SYMBOLS = {"regressions": "❌", "clean": "✅", "none": "❓"}
_TOO_LONG = "The rest is too long to show. `zoowatch report --format json` has everything."
# GitHub looks for these in the rendered text, where a backslash is gone. A space of no width
# after the match breaks them: @team, a@b.org, #12, GH-12, https://…, www.… and :emoji:.
_SPECIAL_TO_GITHUB = re.compile(
    r"(?<![a-z\d])@|@(?=[\w\\.-]*\.[a-z]+\b)|#|\bgh-(?=\d)|:(?=//|[\w\\+-]+:(?!:))|\bwww(?=\.)",
    re.ASCII | re.IGNORECASE,
)


def plain(text: str) -> str:
    """Escape all markup, and all that GitHub would make a mention, a link or an emoji."""
    return _escaped(" ".join(text.split()))


def _escaped(text: str) -> str:
    escaped = re.sub(r"([\\`*_{}\[\]<>#|~$&!])", r"\\\1", text)
    return _SPECIAL_TO_GITHUB.sub("\\g<0>\u200b", escaped)


def code(text: str, block: bool = False) -> str:
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    if block:
        fence = "`" * max(longest_run + 1, 3)
        return f"{fence}text\n{text}\n{fence}"
    fence = "`" * (longest_run + 1)
    pad = " " if longest_run else ""
    return f"{fence}{pad}{' '.join(text.split())}{pad}{fence}"


def _address(address: str) -> str:
    is_web = re.fullmatch(r"https?://[^\s<>]+", address)
    return f"<{address}>" if is_web else plain(address)


def _line(phrases: Sequence[Phrase], with_links: bool = True) -> str:
    text = ""
    for phrase in phrases:
        if isinstance(phrase, Code):
            text += code(phrase)
        elif not isinstance(phrase, Link):
            text += _escaped(re.sub(r"\s+", " ", phrase))
        elif phrase.text == phrase.address:
            text += _address(phrase.address)
        elif with_links and phrase.address.startswith("http"):
            text += f"{plain(phrase.text)} {_address(phrase.address)}"
        else:
            text += plain(phrase.text)
    return text


def in_full(entry: Entry, *, links_pull_requests: bool = True) -> str:
    """Write all sections of `entry`: a list of facts, then the diagnostic and the commands."""
    facts = []
    paragraphs = []
    for section in sections_of(entry):
        if section.topic is Topic.MESSAGE:
            paragraphs.append(code(str(section.lines[0][0])[:_LONGEST_MESSAGE], block=True))
        elif section.commands:
            for arguments in section.commands:
                paragraphs.append(f"{section.topic}: {code(command_text(arguments) or '')}")
        else:
            first, *rest = [_line(line, links_pull_requests) for line in section.lines]
            facts.append(f"- {section.topic}: {first}")
            facts += [f"  - {line}" for line in rest]
    return "\n\n".join([f"### {plain(entry.title)}", "\n".join(facts), *paragraphs])


def in_brief(entry: Entry) -> str:
    return f"{plain(entry.title)}: {_models(entry)}"


def bulleted(title: str, lines: list[str]) -> list[str]:
    """Return a heading with a list, as one paragraph; or no paragraph if there are no `lines`."""
    if not lines:
        return []
    shown = lines[:_MOST_ENTRIES]
    if len(lines) > _MOST_ENTRIES:
        shown.append(f"and {len(lines) - _MOST_ENTRIES:,} more")
    return [f"### {title}\n\n" + "\n".join(f"- {line}" for line in shown)]


def fitted(paragraphs: list[str], reserved: int = 0) -> str:
    """Join as many whole `paragraphs` as fit in a comment, so that no code block is left open."""
    parts = list(paragraphs)
    while len(parts) > 1 and sum(map(len, parts)) + 2 * len(parts) + reserved > LONGEST:
        parts[-2:] = [_TOO_LONG]
    return "\n\n".join(parts) + "\n"


def as_markdown(report: Report) -> str:
    comparison = report.comparison
    among = comparison.diff.targets
    paragraphs = _opening(report)
    paragraphs += [in_full(entry) for entry in report.regressions[:_MOST_ENTRIES]]

    fixes = [" ".join([in_brief(entry), *map(_address, entry.links)]) for entry in report.fixes]
    changed = []
    for failure in comparison.changed:
        message = code(first_line(failure.change.message))
        changed.append(f"{_names(failure.models, 4)}: {plain(symptom(failure, among))} {message}")
    still_open = []
    for entry in sorted(report.older, key=lambda entry: entry.triage is None):
        line = f"{in_brief(entry)} (id {code(entry.regression.id)}). {_triage(entry)}"
        still_open.append(line.strip())
    known, accepted = [], []
    for entry in report.known:
        line = f"{_models(entry)}, {_failure(entry)}. {_triage(entry)}"
        if entry.triage and entry.triage.state == "accepted":
            accepted.append(line)
        else:
            known.append(line)
    untested = []
    for target, alike in by_target(comparison.diff.untested, among).items():
        for why, models in models_by_reason(alike).items():
            untested.append(f"{_names(models, 4)}{_escaped(target)}: {plain(why)}")
    wrong_answers = [_wrong_answer(failure, among) for failure in report.wrong_answers]
    passing = [
        f"{code(name)}: {_names(models, 6)}" for name, models in comparison.now_passing.items()
    ]

    lists = {
        "More regressions": [plain(entry.title) for entry in report.regressions[_MOST_ENTRIES:]],
        "Wrong answers from the start": wrong_answers,
        "Fixes": fixes,
        "Failing in another way than before": changed,
        "Untested": untested,
        "Flaky": _models_of_jobs(comparison.diff.flaky, among),
        "Taken out of the zoo": _jobs_by_setting(comparison.diff.removed),
        "Still open": still_open,
        "Known failures": known,
        "Accepted changes": accepted,
        "Listed as known, and passing": passing,
        "Suspects, not confirmed": [plain(str(suspect)) for suspect in comparison.suspects],
    }
    for title, lines in lists.items():
        paragraphs += bulleted(title, lines)
    paragraphs += map(plain, comparison.timing_notes)
    return fitted(paragraphs)


def _wrong_answer(failure: Regression, among: Collection[str]) -> str:
    """Write which models give that wrong answer, the smallest first, and what is wrong."""
    where = place(failure.pass_name, None) + with_operators(failure.operators)
    where += for_targets(failure.targets, among)
    message = code(first_line(failure.change.message))
    return f"{_names(failure.models_by_size, 2)}{_escaped(where)}: {message}"


def _opening(report: Report) -> list[str]:
    """Write the verdict, the tally, and all that qualifies them."""
    comparison = report.comparison
    old, new = abbreviate(comparison.old.label), abbreviate(comparison.new.label)
    symbol = _SYMBOLS[report.verdict]
    if report.verdict == "clean" and (old == new or not comparison.diff.checked):
        symbol = "📋"  # It only records.
    outcomes = ", ".join(f"{jobs:,} {outcome}" for outcome, jobs in report.outcomes.items())
    tally = f"{code(old)} → {code(new)}: {outcomes or 'no job'}."
    if inherited := sum(bool(result.inherited_from) for result in comparison.results):
        tally += f" {count(inherited, 'result')} inherited."
    if report.untested:
        tally += f" {count(report.untested, 'job')} untested."
    if comparison.diff.caveat:
        tally += f" {comparison.diff.caveat}"

    paragraphs = [f"## {symbol} zoowatch: {plain(report.summary)}", tally]
    if comparison.flavours:
        paragraphs.append(plain(str(comparison.flavours)))
    if comparison.libraries:
        paragraphs.append(plain(comparison.libraries))
    paragraphs += map(plain, [*_never_run(comparison.results), *report.notes])
    warnings = []
    for entry in report.known:
        if entry.triage and entry.triage.warning:
            warnings.append(
                f"⚠️ {_models(entry)}, {_failure(entry)}: {plain(entry.triage.warning)} "
                f"The signature is {code(entry.regression.signature_id)}."
            )
    paragraphs += warnings[:_MOST_ENTRIES]
    if problem := comparison.new.problem:
        log = (comparison.new.log or "").splitlines()[-_LOG_LINES:]
        paragraphs.append(code("\n".join([problem, *log])[-_LONGEST_MESSAGE * 3 :], block=True))
    return paragraphs


def _never_run(results: list[Result]) -> list[str]:
    """A target or a pipeline that both builds skip changes no verdict, and must not go unseen."""
    notes = []
    for setting in ("pipeline", "target"):
        skipped = {getattr(result, setting) for result in results}
        for result in results:
            if result.outcome != Outcome.SKIPPED:
                skipped.discard(getattr(result, setting))
        if skipped:
            notes.append(f"Every job of the {setting} {listing(sorted(skipped))} was skipped.")
    return notes


def _models(entry: Entry) -> str:
    return _line(model_names(entry.regression, most=4))


def _failure(entry: Entry) -> str:
    regression = entry.regression
    where = place(regression.pass_name, regression.change.signature.stage)
    return plain(regression.kind + where + for_targets(regression.targets, entry.among))


def _triage(entry: Entry) -> str:
    return _line(triage_lines(entry.triage)[0]) if entry.triage else ""


def _names(names: list[str], most: int) -> str:
    return listing([code(name) for name in names], most)


def _models_of_jobs(results: list[Result], among: Collection[str]) -> list[str]:
    lines = []
    for target, alike in by_target(results, among).items():
        models = sorted({result.model for result in alike})
        lines.append(_names(models, 12) + _escaped(target))
    return lines


def _jobs_by_setting(results: list[Result]) -> list[str]:
    """Name the pipeline and the target too, as a change may drop one of those and no model."""
    models = defaultdict(set)
    for result in results:
        models[result.pipeline, result.target].add(result.model)
    lines = []
    for (pipeline, target), names in sorted(models.items()):
        setting = f"pipeline {code(pipeline)}, target {code(target)}"
        lines.append(f"{_names(sorted(names), 12)} ({setting})")
    return lines
