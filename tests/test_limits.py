"""Sizes past the limits of docs/contributors/architecture.md are refused, with the remedy."""

import os
import sys
import tempfile

import pytest

from tests.support import models
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.runners.host.processes import run_tied_into, tail_of
from zoowatch.runners.host.supervisor import Launch, Probe
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.queries import user_query
from zoowatch.zoo.support import limits
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.python_files import script_files
from zoowatch_probe.protocol import CheckTarget, Options

# No real compiler prints gigabytes, or runs passes without end, on demand.
ADAPTER = """
import os, time
from zoowatch_probe.adapter import Adapter, Reach
from zoowatch_probe.job import console

class Loud(Adapter):
    module = "os"
    load = compile = bind = None

    def reach(self):
        while self.target == "endless":
            with self.trace.running("Again"):
                pass
        with console.captured(self.trace, len):
            for _ in range(1024):
                os.write(1, b"x" * (1 << 20))
                os.write(2, b"x" * (1 << 19))
            time.sleep(1)
            return Reach("compare", str(os.fstat(2).st_blocks * 512))
"""


@pytest.fixture
def loud(project):
    adapter = f"{project.write('loud.py', ADAPTER)}:Loud"
    options = Options("job.service", adapter=adapter)
    with Probe(Launch(sys.executable, options)) as probe:
        yield lambda target: probe.ask(CheckTarget(target), 120, 8 << 30)


@pytest.mark.probe
def test_of_gigabytes_that_a_compiler_prints_only_the_end_is_kept(loud):
    transcript = loud("cpu")
    on_disk, _, note = attempt_from("job", transcript, 120, 8 << 30, PassRules()).message.partition(
        " "
    )
    assert len(transcript.log) <= 16_000 and int(on_disk) < 1.1 * limits.LOG_BYTES
    assert "a failed pass may have gone unseen" in note


@pytest.mark.probe
def test_a_job_that_reports_passes_without_end_is_stopped(loud, monkeypatch):
    monkeypatch.setattr(limits, "EVENTS", 10_000)
    with pytest.raises(Untestable, match="over 5,000 pass runs"):
        loud("endless")


def test_a_builds_log_does_not_fill_the_disk():
    with tempfile.TemporaryFile(buffering=0) as log:
        run_tied_into(["sh", "-c", "head -c 400M /dev/zero; sleep 1; echo end"], log, log)
        assert os.fstat(log.fileno()).st_blocks * 512 < 1.1 * limits.LOG_BYTES
        assert tail_of(log).endswith("end\n")


def test_too_many_jobs_are_refused_before_any_is_planned(project):
    models.save(project.folder / "net.onnx")
    names = [f"p{number}" for number in range(501)]
    project.write("zoowatch.toml", "".join(f"pipelines.{n}.opt_level = 1\n" for n in names))
    flags = [f"--{flag}={name}" for flag in ("pipeline", "target") for name in names]
    assert "1 × 1 × 501 × 501" in project.zoowatch("run", "net.onnx", *flags, expect=2).stderr


def test_an_endless_config_is_refused(project):
    assert "over 16 MiB" in project.zoowatch("run", "--config", "/dev/zero", expect=2).stderr


def test_a_huge_python_file_is_refused_unread(project):
    os.truncate(project.write("huge.py", ""), 1 << 34)
    with pytest.raises(UserError, match="Move its data"):
        script_files(project.folder / "huge.py")


def test_an_endless_answer_is_refused(project):
    with pytest.raises(UserError, match="Add a LIMIT"):
        user_query(Store.create(project.store), f"FROM range({10**12})")
