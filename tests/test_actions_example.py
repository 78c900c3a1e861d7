"""What GitHub would do with the example workflow, as far as its text tells."""

from pathlib import Path

import yaml

from tests.support.project import ROOT
from zoowatch.zoo.config import Config, store_path

WORKFLOW = yaml.safe_load((ROOT / "data/scheduling/github-actions.yml").read_text())
JOB = WORKFLOW["jobs"]["zoo"]


def test_each_attempt_saves_the_store_from_outside_the_checkout(monkeypatch):
    restore, save = [step["with"] for step in JOB["steps"] if "/cache/" in step.get("uses", "")]
    assert (restore["path"], restore["key"]) == (save["path"], save["key"])
    assert "github.run_attempt" in save["key"]
    folders = [Path(line).expanduser() for line in save["path"].splitlines()]
    assert all(folder.is_absolute() for folder in folders)
    monkeypatch.setenv("ZOOWATCH_STORE", JOB["env"]["ZOOWATCH_STORE"])
    assert store_path(Config(), None).parent in folders


def test_every_event_runs_zoowatch_and_a_merge_queue_is_one():
    events = WORKFLOW[True]  # as YAML 1.1 reads `on`
    conditions = [step["if"] for step in JOB["steps"] if "zoowatch " in step.get("run", "")]
    assert "merge_group" in events
    assert conditions == [f"github.event_name == '{event}'" for event in events]
