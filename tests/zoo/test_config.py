import pytest

from zoo.config import load_config, store_path
from zoo.errors import UserError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "zoowatch.toml"
    path.write_bytes('[limits]\r\ntimeout = "2m"\r\nmemory = "1 GiB"\r\n'.encode(encoding))
    limits = load_config(path).limits
    assert (limits.timeout, limits.memory) == (120, 2**30)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[compiler.tvm]", "'compiler' at the top level. Did you mean 'compilers'?"),
        ("[Limits]", "Did you mean 'limits'?"),
        ("[models.'a.b']\nrtoll = 1", "Did you mean 'rtol'?"),
        ("limits.memory = 8", "give a unit"),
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
