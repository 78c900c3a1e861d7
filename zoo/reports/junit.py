"""A report as JUnit XML: a test for each job on the new build. Only a regression is a failure."""

import re
from collections import Counter
from xml.etree import ElementTree

from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.reports.content import Report
from zoowatch.zoo.reports.entries import Entry, command_text
from zoowatch.zoo.support.words import first_line, place

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def as_junit(report: Report) -> str:
    comparison = report.comparison
    root = ElementTree.Element("testsuites", name="zoowatch")
    suite = _add(root, "testsuite", name=comparison.new.label)
    regressed, excused = _by_case(report.regressions), _by_case(report.known)
    unjudged = {result.case: result for result in comparison.diff.untested}

    # A job that was never run on the new build is an error too.
    jobs = unjudged | {result.case: result for result in comparison.results}
    for case, job in sorted(jobs.items()):
        group = job.suite or "models"
        if job.pipeline:
            group += f".{job.pipeline}"
        test = _add(suite, "testcase", classname=group, name=f"{job.model} ({job.target})")
        if entry := regressed.get(case):
            text = _failure_text(entry, job)
            _add(test, "failure", text, type=entry.regression.kind, message=entry.title)
        elif job.outcome == Outcome.UNTESTED or case in unjudged:
            why = unjudged.get(case, job).message or ""
            _add(test, "error", why, type="untested", message=f"No verdict. {first_line(why)}")
        elif job.outcome != Outcome.PASS:
            _add(test, "skipped", message=_why_skipped(excused.get(case), job))
    if report.verdict == "none" and not unjudged:
        test = _add(suite, "testcase", classname="zoowatch", name="verdict")
        _add(test, "error", message=report.summary)

    tally = Counter(element.tag for element in suite.iter())
    for element in (root, suite):
        element.set("tests", str(len(suite)))
        element.set("failures", str(tally["failure"]))
        element.set("errors", str(tally["error"]))
    suite.set("skipped", str(tally["skipped"]))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", **attributes: str
) -> ElementTree.Element:
    cleaned = {name: _NOT_XML.sub("", value) for name, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, cleaned)
    element.text = _NOT_XML.sub("", text) or None
    return element


def _by_case(entries: list[Entry]) -> dict[Case, Entry]:
    """Map each job that still fails to the first of `entries` that has it."""
    by_case: dict[Case, Entry] = {}
    for entry in entries:
        for member in entry.regression.members:
            if member.is_open:
                by_case.setdefault(member.case, entry)
    return by_case


def _failure_text(entry: Entry, job: Result) -> str:
    message = entry.regression.change.message
    if entry.regression.kind == job.outcome and job.message:
        message = job.message
    lines = [message, *entry.links]
    if reproduce := command_text(entry.reproduce):
        lines.append(reproduce)
    if entry.triage:
        lines.append(entry.triage.text)
    return "\n".join(lines)


def _why_skipped(excused: Entry | None, job: Result) -> str:
    if excused and (triage := excused.triage):
        return " ".join(part for part in (triage.text, triage.link, triage.warning) if part)
    where = place(job.pass_name, job.stage)
    return f"No regression: {job.outcome}{where}: {first_line(job.message)}"
