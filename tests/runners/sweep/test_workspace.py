import pytest

from zoowatch.runners.sweep.reporter import LogReporter
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.config import Config
from zoowatch.zoo.store.runs import stored_runs


def test_an_interrupted_run_shows_as_stopped_before_ray_is_shut_down(project, monkeypatch):
    workspace = Workspace(Config(), project.store, LogReporter())
    store = workspace.store
    seen = []
    monkeypatch.setattr(workspace.tasks, "close", lambda: seen.extend(stored_runs(store, 1)))
    with pytest.raises(KeyboardInterrupt), workspace.sweeping():
        raise KeyboardInterrupt
    assert [run.state for run in seen] == ["stopped"]
