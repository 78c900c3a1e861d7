"""A reduction starts from the stored attempt of the whole job."""

from types import SimpleNamespace

from zoowatch.runners.reduce.reducer import Reducer
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store import queries
from zoowatch_probe.facts import Compared


def test_it_keeps_the_facts_that_choose_the_reproducers_check(monkeypatch):
    stored = dict.fromkeys(["message", "diagnostic", "ir", "pipeline_passes"])
    monkeypatch.setattr(queries, "detail_of", lambda *_: SimpleNamespace(attempt=stored))
    result = Result("net", "acme@1", "default", "cpu", Outcome.MISMATCH, compared=Compared.OWN_RUN)
    reducer = Reducer(SimpleNamespace(store=None), seconds=1)
    assert reducer._whole_attempt(SimpleNamespace(result=result)).compared == Compared.OWN_RUN
