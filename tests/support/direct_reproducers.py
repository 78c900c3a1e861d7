"""Writes and runs the reproducer of a job of `DirectJobs`, with no reduction."""

import subprocess
import sys

from zoowatch.runners.reduce.bundle import Bundle
from zoowatch.runners.reduce.reduction import Progress
from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.runners.sweep.executor import Variant
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.records.results import Result, as_result


def reproducer(jobs, model, spec, attempt, folder):
    """Writes the bundle of a job that failed as `attempt` did, and returns its script."""
    job = jobs.job(model, spec)
    good = Result(model.name, spec, "default", job.target, "pass")
    bad = as_result(attempt, good)
    (change,) = changes_between(good, bad)
    build = jobs.resolve(spec)
    bundle = Bundle(folder, TargetFailure(job, build, bad, change, build))
    bundle.write(Progress(Variant(job), attempt, [], (), None))
    return bundle.folder / "repro.py"


def printed_by(script):
    return subprocess.run([sys.executable, script], capture_output=True, text=True).stdout
