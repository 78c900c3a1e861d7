"""`zoowatch init` on made-up repositories."""

import json
import tomllib
from pathlib import Path

import pytest

import zoowatch
from tests.support.history import TINY, TVM, Repo, save_models
from tests.support.in_process import run_command
from zoowatch.runners.builds.packages import published
from zoowatch.zoo.config import load_config

COMPILER = {"python/tvm/__init__.py": ""}
PASS = "import tvm\n\ndef partition(mod):\n    return mod\n"
FUSE = """
def module_pass(): return lambda made: made
@module_pass()
class Fuse:
    def __call__(self, module): return module
    __name__ = "Fuse"
"""
PROJECT = '[project]\nname = "acme"\nversion = "1"\n'


def repo_with(project, files, name="acme"):
    repo = Repo(project.folder / name)
    for path, text in files.items():
        project.write(f"{name}/{path}", text)
    repo.git("add", ".")
    repo.commit("first", {})
    return repo


def command(folder, *arguments, expect=0):
    done = run_command(arguments, folder, {})
    assert done.returncode == expect and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


def written(repo, **options):
    """The result, the config, and its one compiler."""
    result = zoowatch.init(repo.folder, trial=False, **options)
    assert result.compiler in load_config(result.config).compilers
    config = tomllib.loads(result.config.read_text())
    return result, config, config["compilers"][result.compiler]


@pytest.fixture
def index(monkeypatch):
    monkeypatch.setattr(published, "newest_release", lambda *_: published.Release("1.2", None))


@pytest.mark.probe
@pytest.mark.index
def test_passes_are_tried_on_a_real_release(project):
    source = TVM.passes.format(faults={})
    repo = repo_with(project, {'my "passes"/acme_passes.py': source}, name="Zoë's passes")
    project.write('Zoë\'s passes/my "passes"/smoke/mlp.onnx', "not the built-in model")
    result = json.loads(command(repo.folder / 'my "passes"', "init", "--json").stdout)
    assert (result["kind"], result["passes"]) == ("passes", ["acme_passes:rewrite"])
    assert (result["trial"]["pipeline"], result["trial"]["outcome"]) == ("passes", "pass")
    assert result["next"][-1] == ["gate", "--config", "../zoowatch.toml"]
    assert TVM.requires in (repo.folder / "zoowatch.toml").read_text()
    assert load_config(repo.folder / "zoowatch.toml").watch.models == ["builtin/nightly"]


@pytest.mark.probe
@pytest.mark.index
def test_a_trial_that_fails_is_not_0_and_the_config_then_serves_the_gate(project):
    save_models(project.folder, "Relu")
    repo = repo_with(project, {"acme_passes.py": FUSE, "requirements.txt": TINY.requires})
    repo.git("switch", "-c", "change")
    broken = FUSE.replace("return module", "raise ValueError('no fusing')")
    repo.commit("break", {"acme_passes.py": broken})
    done = command(
        repo.folder, "init", "--runner", TINY.runner, "--model", "../relu.onnx", expect=3
    )
    assert "The trial did not pass: error in Fuse. ValueError: no fusing" in done.stderr
    assert "run ../relu.onnx --build acme@git:HEAD --pipeline passes" in done.stdout
    assert "PR 101" in command(repo.folder, "gate", "../relu.onnx", expect=1).stdout


@pytest.mark.probe
@pytest.mark.index
def test_a_trial_that_does_not_run_its_model_gets_a_warning(project):
    save_models(project.folder, "Relu")
    reach = "    def reach(self):\n        return Reach('transform', 'this build has no LLVM')\n"
    tiny = Path(TINY.runner.rpartition(":")[0]).read_text()
    tiny = tiny.replace("Adapter, Program", "Adapter, Program, Reach")
    adapter = project.write("own/tiny.py", tiny.replace("    def load(", f"{reach}\n    def load("))
    repo = repo_with(project, {"acme_passes.py": FUSE, "requirements.txt": TINY.requires})
    done = command(repo.folder, "init", "--runner", f"{adapter}:Tiny", "--model", "../relu.onnx")
    assert "stopped after the stage transform, so it could not have shown a wrong" in done.stdout


def test_a_config_is_never_overwritten(project):
    repo = repo_with(project, COMPILER | {"zoowatch.toml": "mine"})
    assert "--config" in command(repo.folder / "python", "init", expect=2).stderr
    assert (repo.folder / "zoowatch.toml").read_text() == "mine"
    command(project.folder / "acme/python", "--config", "../../new.toml", "init", "--no-trial")
    assert zoowatch.Session(project.folder / "new.toml").config.compilers["acme"].repo == "./acme"


@pytest.mark.parametrize(
    ("files", "flags", "cause"),
    [
        (None, [], "git init"),
        ({"a.py": "import json"}, [], "--runner"),
        ({"a.py": "import tvm, onnxruntime"}, [], "uses onnxruntime and tvm alike"),
        (COMPILER, ["--runner", "tvn"], "Did you mean 'tvm'?"),
        (COMPILER | {"pyproject.toml": "["}, [], "pyproject.toml is not valid TOML"),
        (COMPILER, ["--config", "absent/a.toml"], "Cannot write"),
    ],
)
def test_what_it_cannot_do_is_named_and_nothing_is_written(project, files, flags, cause):
    folder = repo_with(project, files).folder if files else project.folder
    assert cause in command(folder, "init", *flags, expect=2).stderr
    assert not (folder / "zoowatch.toml").exists()


@pytest.mark.parametrize("has_commit", [False, True])
def test_uncommitted_code_gets_a_config_and_no_trial(project, has_commit):
    repo = repo_with(project, {"README": ""}) if has_commit else Repo(project.folder / "acme")
    project.write("acme/python/tvm/__init__.py", "")
    result = zoowatch.init(repo.folder)
    assert (result.exit_status, result.trial, result.follow) == (3, None, "acme@git:main")
    assert "Commit python/tvm/__init__.py" in result.problems[0].message
    assert any("no commits" in note for note in result.notes) != has_commit
    assert result.config.exists()


def test_where_no_job_would_run_its_code_watch_cannot_be_green(project, index):
    repo = repo_with(project, {"tool.py": "import tvm"})
    assert "no pass was found" in command(repo.folder, "init", "--no-trial", expect=3).stderr
    assert "no pipeline 'passes'" in command(repo.folder, "watch", "--once", expect=2).stderr


@pytest.mark.parametrize(
    ("files", "is_installed"),
    [
        ({}, False),
        ({"pyproject.toml": PROJECT}, False),
        ({"pyproject.toml": "[tool.ruff]"}, False),
        ({"pyproject.toml": PROJECT, "python/fast.c": ""}, True),
        ({"pyproject.toml": f"{PROJECT}[tool.setuptools_scm]"}, True),
        ({"pyproject.toml": f"{PROJECT}dynamic = ['dependencies']"}, True),
        ({"pyproject.toml": PROJECT, "python/tvm/v.py": "import importlib.metadata"}, True),
        ({"setup.py": "setup(install_requires=['six'])"}, True),
    ],
)
def test_a_package_is_installed_only_if_that_may_do_more_than_copy(project, files, is_installed):
    result, config, compiler = written(repo_with(project, COMPILER | files))
    in_place = {"build": [], "env": {"PYTHONPATH": "{checkout}/python"}}
    assert compiler == {"runner": "tvm", "repo": "."} | ({} if is_installed else in_place)
    assert (result.kind, config["watch"]["pipelines"]) == ("package", ["default"])


def test_a_cmake_project_takes_dependencies_from_its_own_folders(project):
    files = {
        "CMakeLists.txt": "",
        "docs/index.md": "",
        "pyproject.toml": f"{PROJECT}dependencies = ['Acme_FFI>=1', 'glue', 'acme-absent', 'six']",
        "libs/glue/setup.py": "setup(name='glue')",
        "tests/fixture/pyproject.toml": "[project]\nname = 'six'",
    }
    repo = repo_with(project, COMPILER | files)
    repo_with(project, {"pyproject.toml": "[project]\nname = 'acme-ffi'"}, "acme/3rdparty/ffi")
    for path in ("3rdparty/ffi", "3rdparty/absent"):
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{path}")
    result, _, compiler = written(repo)
    assert (
        result.kind == "cmake" and [line.split()[0] for line in compiler["build"]] == ["cmake"] * 2
    )
    assert compiler["requires"] == ["{checkout}/3rdparty/ffi", "{checkout}/libs/glue"]
    assert not {"ignore", "native", "outputs"} & compiler.keys()
    assert any('put "{checkout}/3rdparty/absent" in `requires`' in note for note in result.notes)


@pytest.mark.parametrize(
    ("files", "requires"),
    [
        ({}, ["apache-tvm==1.2"]),
        ({"pyproject.toml": f"{PROJECT}dependencies = ['apache-tvm>=1']"}, None),
        ({"pyproject.toml": f"{PROJECT}dependencies = ['apache-tvm-ffi']"}, ["apache-tvm==1.2"]),
        ({"requirements.txt": "# Ours\napache-tvm==1.0  # old\n-e ."}, ["apache-tvm==1.0"]),
        ({"vendor/c/pyproject.toml": "[project]\nname = 'apache-tvm'"}, ["{checkout}/vendor/c"]),
    ],
)
def test_passes_get_the_compiler_that_they_ask_for(project, index, files, requires):
    result, _, compiler = written(repo_with(project, {"a.py": PASS} | files, name="tvm"))
    assert (result.compiler, compiler.get("requires")) == ("tvm-own", requires)


def test_passes_are_told_from_other_code(project, index):
    source = """
        import tvm

        @tvm.transform.module_pass(opt_level=0)
        def fold(mod, context): ...
        @relax.transform.function_pass(opt_level=0)
        class Tile:
            def __init__(self, size): ...
        @relax.transform.function_pass(opt_level=0)
        class Split:
            def __init__(self, ways): ...
        def tile_by_four(): return Tile(4)
        def lower(graph: tvm.IRModule, level=1) -> tvm.IRModule: ...
        def tidy(mod): return relax.transform.FoldConstant()(mod)
        def _private(mod): return mod
        def count(mod): return len(mod.functions)
        def network(): return nn.Sequential()
        ALL = tvm.transform.Sequential([fold])
    """
    files = {"src/npu/__init__.py": "", "src/npu/tvm/__init__.py": source}
    files |= {"tests/helpers.py": PASS, "src/npu/old.py": "print 1"}
    result, _, compiler = written(repo_with(project, files))
    names = ["fold", "tile_by_four", "lower", "tidy", "ALL"]
    assert result.passes == [f"npu.tvm:{name}" for name in names]
    assert compiler["env"] == {"PYTHONPATH": "{checkout}/src"}
    assert "not tested: Split in src/npu/tvm/__init__.py." in result.notes[0]
    assert "src/npu/old.py" in result.notes[1]


def test_files_of_one_name_or_with_relative_imports_are_named_by_their_folders(project, index):
    files = {"a/fuse.py": PASS, "b/fuse.py": PASS, "lib/c/tile.py": f"from . import util\n{PASS}"}
    result, _, compiler = written(repo_with(project, files))
    assert result.passes == ["a.fuse:partition", "b.fuse:partition", "c.tile:partition"]
    assert {"{checkout}", "{checkout}/lib"} <= {*compiler["env"]["PYTHONPATH"].split(":")}


@pytest.mark.parametrize(
    ("steps", "branch"),
    [
        (["switch -c feature"], "main"),
        (["branch -m rel/\"é'"], "rel/\"é'"),
        (["tag main"], "refs/heads/main"),
        (
            [
                "update-ref refs/remotes/origin/dev HEAD",
                "symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/dev",
            ],
            "dev",
        ),
    ],
)
def test_watch_follows_the_default_branch(project, steps, branch):
    repo = repo_with(project, COMPILER)
    for step in steps:
        repo.git(*step.split())
    result, config, _ = written(repo)
    assert config["watch"]["follow"] == f"acme@git:{branch}" and result.notes == []


RELEASED = COMPILER | {
    "pyproject.toml": PROJECT.replace("acme", "apache-tvm"),
    "CMakeLists.txt": "",
    "src/runtime.cc": "",
}


def test_a_released_compiler_runs_on_its_releases_libraries(project, index):
    result, _, compiler = written(repo_with(project, RELEASED))
    assert compiler == {"runner": "tvm", "repo": ".", "libraries": "nearest"}
    assert ["gate", "builtin/smoke", "builtin/decoders"] in [words[:3] for words in result.next]


@pytest.mark.parametrize(
    ("files", "options"), [({}, {"libraries": False}), ({"pyproject.toml": PROJECT}, {})]
)
def test_it_is_built_if_that_is_asked_or_its_package_is_another(project, index, files, options):
    _, _, compiler = written(repo_with(project, RELEASED | files), **options)
    assert "libraries" not in compiler
    assert compiler["build"][0].startswith("cmake")
