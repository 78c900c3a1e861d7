"""A report as a comment on a pull request."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from zoowatch.zoo.analysis.regressions.headlines import symptom, title_of_cause
from zoowatch.zoo.analysis.regressions.listing import (
    by_cause,
    confirmed_turn,
    fold_unsupported,
    folded_line,
)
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
    Section,
    Topic,
    model_names,
    section_of_turn,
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
    # Markdown leaves an underscore alone between two letters or digits.
    escaped = re.sub(r"[\\`*{}\[\]<>#|~$&!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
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


def in_full(entry: Entry, *, links_pull_requests: bool = True, below: Section | None = None) -> str:
    """Write all sections of `entry`: a list of facts, then the diagnostic and the commands.

    `below` is the section that it shares with the other effects of its cause, and stands under.
    """
    facts = []
    paragraphs = []
    for section in sections_of(entry):
        if section.topic is Topic.MESSAGE:
            paragraphs.append(code(str(section.lines[0][0])[:_LONGEST_MESSAGE], block=True))
        elif section.commands:
            for arguments in section.commands:
                paragraphs.append(f"{section.topic}: {code(command_text(arguments) or '')}")
        elif section != below:
            facts.append(_fact(section, links_pull_requests))
    heading = f"{'####' if below else '###'} {plain(entry.title)}"
    return "\n\n".join([heading, "\n".join(facts), *paragraphs])


def _fact(section: Section, with_links: bool = True) -> str:
    lines = [_line(line, with_links) for line in section.lines]
    return f"- {section.topic}: " + "\n  - ".join(lines)


def _by_cause(entries: Sequence[Entry]) -> list[list[Entry]]:
    entry_of = {entry.regression: entry for entry in entries}
    return [[entry_of[regression] for regression in effects] for effects in by_cause(entry_of)]


def _without_folded(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """Return the `entries` to list, and a line for the rest if there are any."""
    listed, folded = fold_unsupported([entry.regression for entry in entries])
    kept = set(listed)
    lines = [plain(folded_line(folded))] if folded else []
    return [entry for entry in entries if entry.regression in kept], lines


def _regressions(entries: Sequence[Entry]) -> list[str]:
    """Write a paragraph for each of the first `entries`, under its cause where that has several."""
    listed, rest = _without_folded(entries)
    paragraphs = []
    for effects in _by_cause(listed[:_MOST_ENTRIES]):
        first = effects[0].regression
        turn = confirmed_turn(first)
        shared = None
        if turn and len(effects) > 1:
            shared = section_of_turn(first, turn)
            title = title_of_cause(turn, [entry.regression for entry in effects])
            paragraphs.append(f"### {plain(title)}\n\n{_fact(shared)}")
        paragraphs += [in_full(entry, below=shared) for entry in effects]
    rest += _lines(listed[_MOST_ENTRIES:], in_brief)
    return paragraphs + bulleted("More regressions", rest)


def _lines(entries: Sequence[Entry], line_of: Callable[[Entry], str]) -> list[str]:
    """Write an item of a list for each of `entries`, or for a cause, with its effects below it."""
    listed, folded = _without_folded(entries)
    items = []
    for effects in _by_cause(listed):
        lines = [line_of(entry) for entry in effects[:_MOST_ENTRIES]]
        if len(effects) > _MOST_ENTRIES:
            lines.append(f"and {len(effects) - _MOST_ENTRIES:,} more")
        turn = confirmed_turn(effects[0].regression)
        if turn and len(effects) > 1:
            lines.insert(0, plain(title_of_cause(turn, [entry.regression for entry in effects])))
        items.append("\n  - ".join(lines))
    return items + folded


def in_brief(entry: Entry) -> str:
    if len(entry.regression.models) == 1 and not entry.regression.change.timing:
        return plain(entry.title)  # It names the model.
    return f"{plain(entry.title)}: {_models(entry)}"


def bulleted(title: str, lines: list[str], level: int = 3) -> list[str]:
    """Return a heading with a list, as one paragraph; or no paragraph if there are no `lines`."""
    if not lines:
        return []
    shown = lines[:_MOST_ENTRIES]
    if len(lines) > _MOST_ENTRIES:
        shown.append(f"and {len(lines) - _MOST_ENTRIES:,} more")
    return [f"{'#' * level} {title}\n\n" + "\n".join(f"- {line}" for line in shown)]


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
    paragraphs += _regressions(report.regressions)

    changed = []
    listed, folded = fold_unsupported(comparison.changed)
    for failure in listed:
        message = code(first_line(failure.change.message))
        changed.append(f"{plain(symptom(failure, among))} {message}")
    if folded:
        changed.insert(0, plain(folded_line(folded)))
    older = sorted(report.older, key=lambda entry: entry.triage is None)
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
        "Still open": _lines(older, _still_open),
        "Wrong answers from the start": wrong_answers,
        "Fixes": _lines(report.fixes, _fix),
        "Failing in another way than before": changed,
        "Untested": untested,
        "Flaky": _models_of_jobs(comparison.diff.flaky, among),
        "Taken out of the zoo": _jobs_by_setting(comparison.diff.removed),
        "Known failures": known,
        "Accepted changes": accepted,
        "Listed as known, and passing": passing,
        "Suspects, not confirmed": [plain(str(suspect)) for suspect in comparison.suspects],
    }
    for title, lines in lists.items():
        paragraphs += bulleted(title, lines)
    paragraphs += map(plain, comparison.timing_notes)
    return fitted(paragraphs)


def _fix(entry: Entry) -> str:
    return " ".join([in_brief(entry), *map(_address, entry.links)])


def _still_open(entry: Entry) -> str:
    regression = entry.regression
    text = in_brief(entry)
    still = regression.open_models
    if 0 < len(still) < len(regression.models):
        text = f"{plain(entry.title)}. Still failing: {_names(still, 4)}"
    return f"{text} (id {code(regression.id)}). {_triage(entry)}".strip()


def _wrong_answer(failure: Regression, among: Collection[str]) -> str:
    """Write what gives that wrong answer, and what is wrong."""
    where = place(failure.pass_name, None) + for_targets(failure.targets, among)
    models = count(len(failure.models), "model")
    message = code(first_line(failure.change.message))
    return f"{plain(str(failure.subject))}: {models}{_escaped(where)}: {message}"


def _opening(report: Report) -> list[str]:
    """Write the verdict, the tally, and all that qualifies them."""
    comparison = report.comparison
    old, new = abbreviate(comparison.old.label), abbreviate(comparison.new.label)
    symbol = _SYMBOLS[report.verdict]
    if report.verdict == "clean" and (old == new or not comparison.diff.checked):
        symbol = "📋"  # It only records.
    outcomes = ", ".join(f"{jobs:,} {outcome}" for outcome, jobs in report.outcomes.items())
    builds = code(new) if old == new else f"{code(old)} → {code(new)}"
    tally = f"{builds}: {outcomes or 'no job'}."
    if inherited := sum(bool(result.inherited_from) for result in comparison.results):
        tally += f" {count(inherited, 'result')} inherited."
    if report.untested not in (0, report.outcomes.get(Outcome.UNTESTED)):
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
