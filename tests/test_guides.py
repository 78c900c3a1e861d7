"""Follows the README and the guides on real TVM, and sees that they print what the pages show."""

import re
import shlex
import subprocess

import pytest

from tests.support.project import ROOT, Project

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("one_rerun")]

# What differs from run to run: ids, times, and the padding of tables.
VARYING = re.compile(r"\b[0-9a-f]{8,}\b|(?<= of \d) +[\d.]+$|\s+")


def blocks_of(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def printed_by(project, commands):
    printed = ""
    for line in commands.splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "zoowatch":
            status = re.search(r"# exits (\d)", line)
            printed += project.zoowatch(*words, expect=int(status[1]) if status else 0).stdout
        else:
            subprocess.run(line, shell=True, check=True, cwd=project.folder)
    return printed


def assert_shows(printed, shown):
    lines = (VARYING.sub("", line) for line in printed.splitlines())
    for line in shown.splitlines():  # `in` goes on from the last match, so their order counts.
        assert line in ("", "...") or VARYING.sub("", line) in lines, (
            f"{line}\nis not in\n{printed}"
        )


def follow(project, page):
    printed = ""
    for language, text in blocks_of(page):
        if language == "sh":
            printed = printed_by(project, text)
        elif language == "text":
            assert_shows(printed, text)
        else:
            project.write(text.splitlines()[0].removeprefix("# "), text)


@pytest.mark.probe
@pytest.mark.index
def test_make_run_finds_a_regression_and_leaves_a_bug_report(project):
    (_, commands), (_, shown) = blocks_of("README.md")[-2:]
    recipe = re.search(r"^run:.*\n((\t.*\n)+)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    assert re.findall(r"\$\(BIN\)/(.*)", recipe) == commands.splitlines()
    assert_shows(printed_by(project, commands), shown)
    report = (project.folder / "data/bug/report.md").read_text()
    assert "R.logical_and" in report and "How the two builds' IR differs" in report
    assert "after from_onnx. That is only a difference" in report


@pytest.mark.probe
@pytest.mark.index
def test_gating_passes_and_then_watching_their_branch(tmp_path, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Acme")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "acme@example.invalid")
    project = Project(tmp_path / "npu")
    follow(project, "docs/guides/gate.md")
    follow(project, "docs/guides/watch.md")


@pytest.mark.probe
@pytest.mark.index
def test_deciding_on_an_upgrade(project):
    follow(project, "docs/guides/upgrade.md")


@pytest.mark.probe
@pytest.mark.index
def test_taking_a_hugging_face_model_through_an_upgrade(project):
    follow(project, "docs/guides/huggingface.md")


def test_the_report_on_tvms_history_is_the_recorded_one(project):
    """These tests cannot clone TVM, so they read the export of the guide's second round."""
    printed = project.zoowatch("report", "--store", ROOT / "data/examples/dynamic_range").stdout
    for page in ("README.md", "docs/guides/history.md"):
        (shown,) = (text for _, text in blocks_of(page) if text.startswith("## ❌"))
        assert_shows(printed, shown)


def test_a_line_that_is_not_printed_is_noticed():
    assert_shows("1 regression\nid 0123456789ab", "1 regression\n...\nid ba9876543210")
    with pytest.raises(AssertionError, match="2 regressions"):
        assert_shows("1 regression", "2 regressions")
