"""A report as JUnit XML: a test for each job on the new build. Only a regression is a failure."""

import re
from collections import Counter
from xml.etree import ElementTree

from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.reports.content import Entry, Report
from zoowatch.zoo.support.words import first_line, place

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", **attributes: str
) -> ElementTree.Element:
    made = ElementTree.SubElement(
        parent, tag, {k: _NOT_XML.sub("", v) for k, v in attributes.items()}
    )
    made.text = _NOT_XML.sub("", text) or None
    return made


def _by_case(entries: list[Entry]) -> dict[object, Entry]:
    members = (
        (entry, member) for entry in reversed(entries) for member in entry.regression.members
    )
    return {m.incident.case: entry for entry, m in members if m.incident.is_open}


def as_junit(report: Report) -> str:
    comparison = report.comparison
    root = ElementTree.Element("testsuites", name="zoowatch")
    suite = _add(root, "testsuite", name=comparison.new.label)
    regressed = _by_case(report.regressions)
    reasons = {
        case: " ".join(filter(None, [triage.text, triage.link, triage.warning]))
        for case, entry in _by_case(report.known).items()
        if (triage := entry.triage)
    }
    unjudged = {each.case: each for each in comparison.diff.untested}

    def add_case(job: Result) -> None:
        group = ".".join(filter(None, [job.suite or "models", job.pipeline]))
        case = _add(suite, "testcase", classname=group, name=f"{job.model} ({job.target})")
        seen = f"{job.outcome}{place(job.pass_name, job.stage)}: {first_line(job.message)}"
        if entry := regressed.get(job.case):
            change = entry.regression.change
            own = job.message if change.kind == job.outcome else None
            more = filter(None, [entry.reproduce, entry.triage.text if entry.triage else None])
            text = "\n".join([own or change.message, *entry.links, *more])
            _add(case, "failure", text, type=change.kind, message=entry.title)
        elif job.outcome == Outcome.UNTESTED or job.case in unjudged:
            why = unjudged.get(job.case, job).message or ""
            _add(case, "error", why, type="untested", message=f"No verdict. {first_line(why)}")
        elif job.outcome != Outcome.PASS:
            _add(case, "skipped", message=reasons.get(job.case, f"No regression: {seen}"))

    # A job that was never run on the new build is an error too.
    jobs = unjudged | {each.case: each for each in comparison.results}
    for case in sorted(jobs):
        add_case(jobs[case])
    if report.verdict == "none" and not unjudged:
        _add(
            _add(suite, "testcase", classname="zoowatch", name="verdict"),
            "error",
            message=report.summary,
        )
    tally = Counter(child.tag for case in suite for child in case)
    totals = {"tests": len(suite), "failures": tally["failure"], "errors": tally["error"]}
    for element in (root, suite):
        element.attrib |= {name: str(number) for name, number in totals.items()}
    suite.set("skipped", str(tally["skipped"]))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
