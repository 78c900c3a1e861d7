"""The one description of a regression. The terminal, Markdown and the dashboard print this list."""

from dataclasses import dataclass, field
from enum import StrEnum

from zoowatch.zoo.analysis.regressions.headlines import cause
from zoowatch.zoo.analysis.regressions.regression import Regression, Transition
from zoowatch.zoo.analysis.triage.decisions import Triage
from zoowatch.zoo.records.searches import UNDECIDED, Status
from zoowatch.zoo.reports.commands import Arguments
from zoowatch.zoo.reports.entries import Entry
from zoowatch.zoo.support.words import first_line, listing

_MOST_MODELS = 12
_MOST_CANDIDATES = 12
MOST_FIXES = 5
_LONGEST_NOTE = 600


class Code(str):
    """A name or other text of the user's, which a printer may set apart."""


@dataclass(frozen=True)
class Link:
    text: str
    address: str

    def __str__(self) -> str:
        return self.text


Phrase = str | Code | Link


class Topic(StrEnum):
    """What a section is about. The value is its label."""

    FAILURE = "Failure"
    MODELS = "Models"
    PASS = "Pass"
    LEADING_PASS = "Leading pass"
    CULPRIT = "Culprit"
    FIX = "Fix"
    CAUSE = "Likely cause"
    HINTS = "In common"
    TRIAGE = "Triage"
    BUNDLE = "Bug report"
    PAGE = "Page"
    ID = "Its id, for `zoowatch show`"
    MESSAGE = "Diagnostic"
    REPRODUCE = "To reproduce it"
    BISECT = "To narrow the range down to one change"
    BISECT_FIX = "To find what fixed it"
    BLAME = "To find the pass"
    IR = "To print the IR"
    ACK = "To acknowledge it"
    WITHDRAW = "To withdraw the acknowledgement"


@dataclass(frozen=True)
class Section:
    """It has `lines` of prose, or else `commands`. The diagnostic is one line of one `Code`."""

    topic: Topic
    lines: list[list[Phrase]] = field(default_factory=list)
    commands: list[Arguments] = field(default_factory=list)


def sections_of(entry: Entry) -> list[Section]:
    """Describe the entry's regression. A section with nothing to say is left out."""
    regression = entry.regression
    sections = [_failure(regression), Section(Topic.MODELS, [model_names(regression)])]
    if regression.pass_name:
        topic = Topic.LEADING_PASS if regression.change.timing else Topic.PASS
        sections.append(Section(topic, [[Code(regression.pass_name)]]))
    for turn in regression.transitions[: MOST_FIXES + 1]:
        sections.append(section_of_turn(regression, turn))
    sections.append(Section(Topic.CAUSE, [[line] for line in regression.change.causes]))
    sections.append(Section(Topic.HINTS, [[hint] for hint in entry.hints]))
    if entry.triage:
        sections.append(Section(Topic.TRIAGE, triage_lines(entry.triage)))
    elif regression.is_open and any(record.lapse for record in regression.records):
        sections.append(Section(Topic.TRIAGE, [["Its excuse has ended, so this counts again."]]))
    sections.append(_bundle(entry))
    if entry.page:
        sections.append(Section(Topic.PAGE, [[Link(entry.page, entry.page)]]))
    if regression.change.message:
        sections.append(Section(Topic.MESSAGE, [[Code(regression.change.message)]]))
    if regression.onset and regression.is_open:
        sections.append(Section(Topic.ID, [[Code(regression.id)]]))
    sections += _commands(entry)
    return [section for section in sections if section.lines or section.commands]


def model_names(regression: Regression, most: int = _MOST_MODELS) -> list[Phrase]:
    """List its models, the smallest first."""
    return _code_list(regression.models_by_size, most)


def triage_lines(triage: Triage) -> list[list[Phrase]]:
    lines: list[list[Phrase]] = [[triage.text]]
    if triage.link:
        lines[0] += [" ", Link(triage.link, triage.link)]
    if triage.is_in_config and triage.state != "lapsed":
        lines.append([f"It is [known.{triage.entry}] in the config."])
    if triage.warning:
        lines.append([triage.warning])
    return lines


def _code_list(names: list[str], most: int) -> list[Phrase]:
    phrases: list[Phrase] = []
    for name in names[:most]:
        if phrases:
            phrases.append(", ")
        phrases.append(Code(name))
    if len(names) > most:
        phrases.append(f" and {len(names) - most:,} more")
    return phrases


def _bundle(entry: Entry) -> Section:
    """Say where the bug report is, and what its reduction found."""
    lines: list[list[Phrase]] = []
    if entry.bundle_path:
        lines.append([Code(entry.bundle_path)])
    elif entry.has_bundle:
        lines.append(["The dashboard offers a bundle."])
    if lines and entry.bundles[0].title:
        lines.append([entry.bundles[0].title])
    return Section(Topic.BUNDLE, lines)


def _failure(regression: Regression) -> Section:
    stage = regression.change.signature.stage
    where = f" at {stage}" if stage else ""
    settings = f"pipeline {listing(regression.pipelines)}; target {listing(regression.targets)}"
    text = f"{where} ({settings})"
    return Section(Topic.FAILURE, [[Code(regression.kind), text]])


def section_of_turn(regression: Regression, transition: Transition) -> Section:
    """Say what a search found of its onset or a fix. There is nothing to say until one has run."""
    topic = Topic.CULPRIT if transition is regression.onset else Topic.FIX
    finding = transition.finding
    if finding is None:
        return Section(topic)

    if finding.status in UNDECIDED:
        first: list[Phrase] = [finding.title(fix=topic is Topic.FIX)]
    elif finding.link:
        first = [Link(cause(transition), finding.link)]
    else:
        first = [cause(transition)]
    if finding.subject:
        commit = finding.first_after.partition("@git:")[2][:10]
        if commit not in str(first[0]):
            first += [", commit ", Code(commit)]
        first += [": ", Code(finding.subject)]
        if finding.author:
            first.append(f", by {finding.author}")

    lines = [first]
    if finding.status == Status.HIDDEN:
        candidates = [candidate[:10] for candidate in finding.candidates]
        lines.append(["Candidates: ", *_code_list(candidates, _MOST_CANDIDATES)])
    if finding.note:
        lines.append([first_line(finding.note, _LONGEST_NOTE)])
    return Section(topic, lines)


def _commands(entry: Entry) -> list[Section]:
    is_acknowledged = entry.triage is not None and entry.triage.state != "lapsed"
    by_topic = {
        Topic.REPRODUCE: entry.reproduce,
        Topic.BISECT: entry.bisect,
        Topic.BISECT_FIX: entry.bisect_fix,
        Topic.BLAME: entry.blame,
        Topic.WITHDRAW if is_acknowledged else Topic.ACK: entry.ack,
    }
    return [Section(topic, commands=[command]) for topic, command in by_topic.items() if command]
