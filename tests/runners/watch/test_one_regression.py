"""A regression has one id and one culprit in every view, on a made-up compiler."""

from unittest.mock import Mock

from tests.support.nights.commands import CONFIG, Killed
from zoowatch import Session
from zoowatch.runners.reduce.reducer import Reducer
from zoowatch.runners.watch.rounds import Watcher
from zoowatch.zoo.store.database import Store

TWO_TARGETS = f'{CONFIG}watch.targets = ["llvm", "c"]\n'


def culprits(entries):
    """By the targets of each entry's jobs, its culprit's PR."""
    return {
        " ".join(sorted({job["target"] for job in entry["jobs"]})): entry["culprit"]["pr"]
        for entry in entries
    }


def test_a_search_on_one_target_settles_nothing_on_another(nights):
    nights.write("zoowatch.toml", TWO_TARGETS)
    nights.round(0)
    nights.commit("Relu/llvm fuse")
    nights.commands.machines.lost = {"c"}
    assert culprits(nights.round(1)["regressions"]) == {"llvm": 2}

    nights.commit()
    last = nights.commit("Relu/c fuse")
    nights.commands.machines.lost = set()
    builds = [f"--build=acme@git:{commit}" for commit in (nights.start, last)]
    nights.run("run", "--target=c", *builds)
    _, report = nights.run("report", f"acme@git:{nights.start}", f"acme@git:{last}")
    assert culprits(report["regressions"]) == {"c": None}
    assert culprits(nights.round(1)["regressions"]) == {"c": 4}


def test_every_command_and_the_webhook_give_one_id(nights):
    nights.round(0)
    nights.commit("Relu fuse", "Abs fuse")
    head = nights.commit()
    (entry,) = nights.round(1)["regressions"]
    good, bad = f"acme@git:{nights.start}", f"acme@git:{head}"
    views = [
        nights.diff(nights.start, head, 1),
        nights.diff(nights.start, head, 1, "--model=relu"),
        nights.run("report", good, bad)[1],
        nights.run("report")[1],
        nights.run("bisect", "--good", good, "--bad", bad)[1],
    ]
    assert [[each["id"] for each in view["regressions"]] for view in views] == [[entry["id"]]] * 5
    assert nights.commands.received[0]["regression"] == entry["id"]
    assert entry["ack"].split()[2] == entry["id"]
    (made,) = nights.run("ack", entry["id"], "--reason=In hand")[1]["acknowledgements"]
    assert (made["regression"], made["models"]) == (entry["id"], ["abs", "relu"])


def test_an_id_from_before_a_search_names_the_regression_after_it(nights):
    nights.commit("Relu fuse")
    head = nights.commit()
    nights.sweep(nights.start, head)
    (before,) = nights.diff(nights.start, head, 1)["regressions"]
    ends = ["--good", f"acme@git:{nights.start}", "--bad", f"acme@git:{head}"]
    (after,) = nights.run("bisect", *ends)[1]["regressions"]
    (made,) = nights.run("ack", before["id"], "--reason=In hand")[1]["acknowledgements"]
    assert made["regression"] == after["id"]
    nights.diff(nights.start, head, 0)


def test_a_part_that_a_later_search_splits_off_has_its_own_id_and_is_not_sent_again(nights):
    nights.round(0)
    nights.commit("Relu fuse")
    nights.commit("Abs fuse")
    (whole,) = nights.round(1, depth=1)["regressions"]
    parts = {entry["models"][0]: entry for entry in nights.round(0)["still_open"]}
    assert {name: entry["culprit"]["pr"] for name, entry in parts.items()} == {"relu": 2, "abs": 3}
    assert parts["abs"]["id"] == whole["id"]
    assert parts["relu"]["id"].startswith(f"{whole['id']}.")

    (made,) = nights.run("ack", parts["relu"]["id"], "--reason=In hand")[1]["acknowledgements"]
    assert made["models"] == ["relu"]
    nights.commit(mends=["Relu fuse", "Abs fuse"])
    nights.round(0)
    assert nights.calls == ["regression", "fix"]


def test_a_branch_that_is_reset_to_its_broken_commit_gets_a_new_id(nights):
    nights.round(0)
    broken = nights.commit("Relu fuse")
    (first,) = nights.round(1)["regressions"]
    nights.commit(mends=["Relu fuse"])
    nights.round(0)
    nights.tips["main"] = broken
    (again,) = nights.round(1)["regressions"]
    assert again["id"] != first["id"]
    assert nights.calls == ["regression", "fix", "regression"]


def test_a_run_of_some_other_model_is_no_part_of_the_next_round(nights):
    nights.write("zoowatch.toml", f'{CONFIG}watch.models = ["zoo"]')
    nights.write("other/neg.onnx", "Neg")
    nights.round(0)
    broken = nights.commit("Neg fuse")
    nights.round(0)
    nights.sweep(nights.start, broken, models=["other"])
    assert nights.round(0)["still_open"] == []

    mended = nights.commit(mends=["Neg fuse"])
    nights.sweep(mended, models=["other"])
    assert nights.round(0)["fixes"] == []


def test_what_a_killed_round_saw_is_told_though_its_model_is_missing_the_next_night(
    nights, monkeypatch
):
    nights.write("zoowatch.toml", f'{CONFIG}watch.models = ["zoo", "other/neg.onnx"]')
    nights.write("other/neg.onnx", "Neg")
    nights.round(0)
    nights.commit("Neg fuse")
    with monkeypatch.context() as patch:
        patch.setattr(Watcher, "conclude", Mock(side_effect=Killed))
        assert nights.run("watch", "--once") == (None, None)
    nights.commit()
    nights.write("zoowatch.toml", f'{CONFIG}watch.models = ["zoo"]')
    assert [entry["models"] for entry in nights.round(1)["regressions"]] == [["neg"]]


def test_wrong_answers_that_are_split_by_operator_each_get_a_bundle_under_their_id(
    nights, monkeypatch
):
    def reduce(reducer, job, bad, good, out, regression):
        """The made-up models cannot be shrunk."""
        out.mkdir(parents=True, exist_ok=True)
        (out / "model").write_text(job.model.name)
        reducer.sweeper.recorder.add_bundle(job.key, "mismatch", "title", b"PK", regression.id)

    monkeypatch.setattr(Reducer, "reduce", reduce)
    nights.round(0)
    _, models = nights.run("sql", "SELECT DISTINCT model, model_id FROM raw.jobs")
    facts = [{"id": row["model_id"], "operators": [row["model"].title()]} for row in models]
    Store(nights.folder / "data/results.duckdb").put({"models": facts})
    nights.commit("Relu wrong", "Abs wrong")
    _, report = nights.run("watch", "--once", "--reduce")
    bundles = {
        folder.name: [(folder / "model").read_text()]
        for folder in nights.folder.glob("data/bundles/*")
    }
    assert len(bundles) == 2 and all(entry["has_bundle"] for entry in report["regressions"])
    _, findings = nights.run("sql", "SELECT models FROM culprits ORDER BY models")
    assert findings == [{"models": ["abs"]}, {"models": ["relu"]}]
    assert bundles == {entry["id"]: entry["models"] for entry in report["regressions"]}


def test_a_report_names_the_target_that_has_left_the_zoo(nights):
    nights.write("zoowatch.toml", TWO_TARGETS)
    nights.round(0)
    nights.commit()
    nights.write("zoowatch.toml", CONFIG)
    nights.round(0)
    text = Session().report().as_markdown()
    assert "### Taken out of the zoo\n\n- `abs`, `relu` (pipeline `default`, target `c`)\n" in text
