from itertools import product
from pathlib import Path
from typing import get_args, get_origin

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.project import ROOT
from zoowatch.zoo.config import Config, load_config, store_path
from zoowatch.zoo.support.errors import UserError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_config_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "zoowatch.toml"
    path.write_bytes('[limits]\r\ntimeout = "2m"\r\nmemory = "1 GiB"\r\n'.encode(encoding))
    limits = load_config(path).limits
    assert (limits.timeout, limits.memory) == (120, 2**30)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_config_in_another_encoding_is_refused_with_the_remedy(tmp_path, encoding):
    path = tmp_path / "zoowatch.toml"
    path.write_bytes("# café\nlimits.timeout = 5\n".encode(encoding))
    with pytest.raises(UserError, match=r"is not UTF-8 text.*Save it as UTF-8"):
        load_config(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[compiler.tvm]", "'compiler' at the top level. Did you mean 'compilers'?"),
        ("[Limits]", "Did you mean 'limits'?"),
        ("[models.'a.b']\nrtoll = 1", "Did you mean 'rtol'?"),
        ("limits.memory = 8", "give a unit"),
        ("models.a.resources.memory = 'lots'", "write `memory` like \"40GiB\", not 'lots'"),
        ("limits.timeout = -1", "limits.timeout: Input should be greater than 0, not -1"),
        ("models.a.tags = 'x'", "models.a.tags: Input should be a valid list"),
        ("models.a.ranges.x = [2, 1]", "[lowest, highest]"),
        ("compilers.tvm.python = 3.10", "compilers.tvm.python: Input should be a valid string"),
        ("compilers.tvm.requires = ['onnx=1']", "not a requirement"),
        ("[pipelines.mine]", "pipelines.mine: give it `passes`"),
        ("known.a.kinds = ['mismach']", "Did you mean 'mismatch'?"),
        ("known.a.compilers = ['tvm@0.26.0']", "such as 'tvm', and not a build"),
        (
            "known.a = { models = ['m'], reason = 'r', link = 'l', pipelines = ['compsite'] }",
            "Did you mean 'composite'?",
        ),
        ("known.a.until = '01/02/2027'", "write a day such as 2027-01-31, not '01/02/2027'"),
        ("known.a.until = 20270201", "write a day such as 2027-01-31"),
        ("known.a.signature = 'Boom'", "'Boom' is no signature"),
        ("known.a = { models = ['m'], reason = 'r', accepted = true }", "with its `signature`"),
        ("github.repositry = 'a/b'", "Did you mean 'repository'?"),
        ("github.repository = 'https://github.com/a/b'", "write OWNER/NAME"),
        ("github.repository = 'a/..'", "write OWNER/NAME"),
        ("github.api = 'http://forge.example/api/v3'", 'for Enterprise "https://HOST/api/v3"'),
        ("github.api = 'https://github.com'", 'write "https://api.github.com"'),
        ("limits = {", "not valid TOML"),
        ("limits.timeout =\u00a05", r"The line is 'limits.timeout =\xa05'"),
    ],
)
def test_a_mistake_is_named(project, text, cause):
    with pytest.raises(UserError) as error:
        load_config(project.write("zoowatch.toml", text))
    assert cause in str(error.value)


def test_paths_start_beside_the_config_and_the_store_can_be_chosen(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    assert store_path(load_config(), None) == project.store
    config = load_config(project.write("deep/z.toml", "models.a.inputs.x = '../x.npy'"))
    assert config.models["a"].inputs["x"] == project.folder / "x.npy"
    assert store_path(config, None) == project.folder / "deep/data/results.duckdb"
    monkeypatch.setenv("ZOOWATCH_STORE", "variable.duckdb")
    assert store_path(config, None) == project.folder / "variable.duckdb"
    assert store_path(config, project.folder / "flag") == project.folder / "flag"


EXAMPLE = (ROOT / "data/zoowatch.example.toml").read_text()
ODD = [
    "-1",
    "0",
    "1e400",
    "nan",
    "true",
    '""',
    '"~"',
    '"~no_one/x"',
    '"\\u0000"',
    "[]",
    "[[]]",
    "[1]",
]
ODD += ["{}", "{ a = 1 }", "{ memory = [] }", '["~no_one/x"]', '"1.2.3s"', "1979-05-27", "9" * 5000]


def loads_or_names_the_file(path, content):
    path.write_bytes(content)
    try:
        load_config(path)
    except UserError as error:
        assert str(path) in str(error)


def test_any_value_under_any_key_loads_or_is_refused(tmp_path):
    for name, field in Config.model_fields.items():
        is_table = get_origin(field.annotation) is dict
        section = (
            get_args(field.annotation)[is_table] if get_args(field.annotation) else field.annotation
        )
        for key, value in product([*section.model_fields, "other"], ODD):
            for text in (f"{key} = {value}", f"{key}.a = {value}"):
                text = f"[{name}{'.a' * is_table}]\n{text}"
                loads_or_names_the_file(tmp_path / "z.toml", text.encode())


@given(st.lists(st.tuples(st.integers(0, len(EXAMPLE)), st.integers(0, 9), st.binary(max_size=3))))
def test_a_damaged_config_loads_or_is_refused(tmp_path_factory, edits):
    content = EXAMPLE.encode()
    for at, length, new in edits[:3]:
        content = content[:at] + new + content[at + length :]
    loads_or_names_the_file(tmp_path_factory.getbasetemp() / "damaged.toml", content)


def test_a_path_may_start_in_the_home_folder(project):
    config = load_config(project.write("zoowatch.toml", "models.a.inputs.x = '~/x.npy'"))
    assert config.models["a"].inputs["x"] == Path.home() / "x.npy"
