from unittest import mock

from zoowatch.runners.latency import timing_in_turns
from zoowatch.zoo.support.errors import Untestable


def test_a_build_is_in_use_while_it_is_timed(monkeypatch):
    """Else a commit's job may read the tree that a killed build has left at its build path."""
    build = mock.MagicMock()
    in_use = build.source.in_use.return_value
    in_use.__exit__.return_value = False

    def start_probe(*_):
        assert in_use.__enter__.called and not in_use.__exit__.called
        raise Untestable("There is no probe.")

    monkeypatch.setattr(timing_in_turns, "start_probe", start_probe)
    row = [timing_in_turns.Entry(build, mock.Mock())]
    ((attempt,),) = timing_in_turns.time_in_turns([row], threads=1, rounds=1)
    assert attempt.message == "There is no probe."
