"""Whatever comes out of a probe gives an attempt that the store takes, and never a made-up pass."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.events import parse_events
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.runners.host.supervisor import Transcript
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.queries import user_query
from zoowatch_probe.protocol import Loaded

CLOCK = {"clock": [1.0, 1.0]}
HEALTHY = [
    {"event": "facts", "pipeline_passes": ["Fold"], "imported": "ab12"},
    {"event": "stage", "name": "codegen", **CLOCK},
    {"event": "pass", "name": "Fold", "checks": {"relax": ""}, **CLOCK},
    {"event": "pass", "name": "Inner", "checks": {}, **CLOCK},
    {"event": "pass_end", "checks": {"relax": "no x"}, "fingerprint": "f", **CLOCK},
    {"event": "pass_end", "checks": {"relax": ""}, "fingerprint": None, **CLOCK},
    {"event": "ir", "seq": 0, "name": "Fold", "side": "after", "packed": ""},
    {"event": "stage_end", **CLOCK},
    {"event": "facts", "goal": "run", "composites": {"a": 1}, "latencies_ms": [1.0], "code": None},
    {"event": "facts", "layers": [{"name": "a", "ms": 1}], "max_error": 0.0, "invalid": None},
    {"event": "end", "outcome": "pass", "message": None},
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


def judged(events, log=""):
    lines = b"\n".join(json.dumps(each).encode() for each in events)
    return attempt_from("job", Transcript(parse_events(lines), log=log), 1, 1, PassRules())


@st.composite
def mangled(draw):
    events = [dict(each) for each in HEALTHY]
    for _ in range(draw(st.integers(1, 3))):
        event = draw(st.sampled_from(events))
        field = draw(st.sampled_from(sorted(event) or ["event"]))
        match draw(st.integers(0, 4)):
            case 0:
                events.remove(event)
            case 1:
                events.insert(draw(st.integers(0, len(events))), dict(event))
            case 2:
                event.pop(field, None)
            case _:
                event[field] = draw(VALUES)
    return events


def test_mangled_events_give_attempts_that_the_store_takes(tmp_path):
    store, made = Store.create(tmp_path / "results.duckdb"), []

    @settings(max_examples=600)
    @given(mangled())
    def check(events):
        made.append(judged(events))
        says_so = any(e.get("event") == "end" and e.get("outcome") == "pass" for e in events)
        assert says_so or made[-1].outcome != "pass"

    check()
    store.put({"attempts": list(map(vars, made))})
    store.ingest()
    assert user_query(store, "SELECT count(*) FROM raw.attempts")[1] == [(len(made),)]
    assert {"pass", "untested"} <= {attempt.outcome for attempt in made}


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([{**HEALTHY[2], "name": 7}], "the `name` of a `pass` event is 7"),
        ([HEALTHY[4], HEALTHY[-1]], "its passes do not nest"),
        ([{"event": "end", "outcome": "fine"}], "the outcome 'fine'"),
        (
            [{"event": "end", "outcome": "error", "message": "No space left on device"}],
            "disk was full",
        ),
    ],
)
def test_what_is_not_the_compilers_fault_is_untested_and_says_why(events, cause):
    attempt = judged(events)
    assert attempt.outcome == "untested" and cause in attempt.message


@given(st.binary())
def test_a_half_written_line_does_not_spoil_the_next_event(junk):
    assert parse_events(junk + b'\n{"event": "ready"}\n')[-1] == Loaded()
