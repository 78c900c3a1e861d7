"""A shared export names no source file, and its failures group as the store's do."""

import pyarrow
import pytest

from zoowatch.zoo.analysis.verdicts.signatures import gist
from zoowatch.zoo.store.sharing import redacted

NAMING_FILES = [
    "Check failed at src/secret/fusion.cc:120: no tile",
    "Check failed at src/secret/tiling.cc:120: no tile",
    "[secret.cc:120] no tile",
    "secret.zig:12:3: no tile",
    "No tile (see secret_pass.py)",
    "No tile in secret.cpp.",
    r"No tile in C:\work\secret\fusion.cpp(120)",
    r"No tile in \\server\secret\fusion",
    "No tile in /home/some one/secret/fusion",
    "No tile in /home/é/secret",
    "No tile in secret/",
    "FAILED test_npu.py::test_secret[a secret-2] - no tile",
    "No tile in " + "x" * 215 + " src/secret/fusion_of_tiles.cc",
]


def shared(table, row):
    return redacted(table, pyarrow.RecordBatch.from_pylist([row])).to_pylist()[0]


def shared_message(message):
    return shared("attempts", {"message": message})["message"]


@pytest.mark.parametrize("text", NAMING_FILES)
def test_no_column_of_text_keeps_a_file(text):
    rows = {
        "attempts": {"message": text, "faults": [{"diagnostic": text}]},
        "searches": {"findings": [{"message": text}]},
        "zoos": {"jobs": [{"doubt": text}]},
        "blames": {"note": text},
        "bundles": {"title": text},
    }
    for table, row in rows.items():
        kept = repr(shared(table, row))
        assert "secret" not in kept and "tile" in kept, table


def test_messages_have_one_gist_in_an_export_just_when_they_have_in_the_store():
    messages = [*NAMING_FILES, "Check failed at src/secret/fusion.cc:7: no tile"]
    pairs = {(gist(message), gist(shared_message(message))) for message in messages}
    assert len(pairs) == len(dict(pairs)) == len({after for _, after in pairs})
    assert len(pairs) == len(NAMING_FILES)


@pytest.mark.parametrize(
    "message",
    ["R.nn.conv2d cannot fuse aten::add, onnx.Add or aten.sin.default", "a / b"],
)
def test_a_message_without_a_file_keeps_its_signature(message):
    assert gist(shared_message(message)) == gist(message)


@pytest.mark.parametrize("name", ["secret/test_a.py", "test_a.py::test_it[a] secret]"])
def test_a_test_has_one_code_in_every_table_and_a_model_keeps_its_name(name):
    def names_shared(name):
        job = {"model": name}
        (finding,) = shared("searches", {"findings": [{"models": [name], "jobs": [job]}]})[
            "findings"
        ]
        jobs = [shared("jobs", job), shared("reported", job), *finding["jobs"]]
        jobs += shared("zoos", {"jobs": [job]})["jobs"]
        removed = shared("removals", {"name": name})["name"]
        return {removed, *finding["models"], *(job["model"] for job in jobs)}

    (code,) = names_shared(name)
    assert "secret" not in code and names_shared(f"other/{name}") != {code}
    assert names_shared("a/net.onnx") == {"a/net.onnx"}
