import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support import models
from tests.support.network import free_port
from tests.support.project import INSTALLED
from tests.support.wheels import write_wheel
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.packages.releases import choose_release
from zoowatch.runners.compilers.lookup import find_compiler
from zoowatch.zoo.config import load_config
from zoowatch.zoo.records.specs import parse_spec
from zoowatch.zoo.support.errors import UserError


def catalog(project, config=""):
    return Catalog(load_config(project.write("zoowatch.toml", config)), print)


def build(project, spec, config=""):
    return catalog(project, config).resolve(parse_spec(spec)).build


@pytest.mark.index
def test_a_range_holds_every_release_between_its_ends(project):
    specs = catalog(project).expand(["tvm@0.25.0..0.27.0", "tvm@0.26.0"])
    assert [spec.revision for spec in specs] == ["0.25.0", "0.25.0.post1", "0.26.0", "0.27.0"]


@pytest.mark.index
def test_a_range_with_an_unknown_end_is_refused(project):
    with pytest.raises(UserError, match=r"no release 0\.24\.7.*0\.26\.0"):
        catalog(project).expand(["tvm@0.24.7..0.26.0"])


@pytest.mark.index
def test_a_pin_ignores_the_date_and_wins_over_the_frontend_defaults(project):
    config = 'compilers.tvm.requires = ["onnx==1.18.0", "typing-extensions==4.16.0"]'
    compiler = find_compiler("tvm", load_config(project.write("zoowatch.toml", config)))
    pins = choose_release(compiler, "0.25.0.post1").pins
    assert {"onnx==1.18.0", "typing-extensions==4.16.0", "apache-tvm-ffi==0.1.12"} <= set(pins)


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_an_existing_interpreter_is_the_same_build_under_another_label(project, releases):
    release = catalog(project).resolve(parse_spec("tvm@0.26.0"))
    config = f"[compilers.mine]\nrunner = 'tvm'\npython = '{release.source.realize().python}'"
    mine = build(project, "mine@installed", config)
    other = build(project, "other@installed", config.replace("mine", "other"))
    assert (mine.id, mine.version) == (other.id, "0.26.0")
    assert release.info.checkers == ["relax", "tir"]


@pytest.mark.probe
def test_code_on_the_builds_path_is_part_of_its_identity(project):
    config = "compilers.tvm.env.PYTHONPATH = 'passes'"
    project.write("passes/acme.py", "LIMIT = 1")
    before = build(project, "tvm@installed", config)
    assert build(project, "tvm@installed", config).id == before.id
    project.write("passes/acme.py", "LIMIT = 2")
    assert build(project, "tvm@installed", config).id != before.id


@pytest.mark.probe
def test_the_users_own_pythonpath_does_not_reach_the_probe(project, monkeypatch):
    project.write("shadow/tvm/__init__.py", "raise ImportError('the wrong one')")
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "shadow"))
    assert build(project, "tvm@installed").problem is None


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.index
def test_a_release_whose_compiler_loads_from_elsewhere_is_refused(project, releases):
    elsewhere = Path(find_spec("tvm").origin).parents[1]
    refused = build(project, "tvm@0.26.0", f"compilers.tvm.env.PYTHONPATH = '{elsewhere}'")
    assert "not part of the build" in refused.problem


@pytest.mark.probe
def test_a_checker_that_accepts_anything_is_not_trusted(project):
    hook = """
        import sys
        if "server.fork_server" in sys.orig_argv:
            from tvm import relax
            relax.analysis.well_formed = lambda module: None
    """
    project.write("hook/sitecustomize.py", hook)
    project.write("zoowatch.toml", "compilers.tvm.env.PYTHONPATH = 'hook'")
    models.save(project.folder / "net.onnx")
    assert project.run("net.onnx")["net"]["outcome"] == "pass"
    rows = project.sql("SELECT name, verdict FROM passes")
    verdicts = {row["name"]: row["verdict"] for row in rows}
    assert (verdicts["LegalizeOps"], verdicts["tirx.LowerIntrin"]) == ("unchecked", "ok")


@pytest.mark.probe
@pytest.mark.index
def test_a_release_that_does_not_load_is_untested_and_shows_its_log(project):
    files = {"tvm/__init__.py": "raise OSError('libacme.so is gone')"}
    write_wheel(project.folder / "wheels", "acme-broken", "1.0", files)
    project.env = {"PIP_FIND_LINKS": str(project.folder / "wheels")}
    project.write("zoowatch.toml", "[compilers.acme]\nrunner = 'tvm'\npackage = 'acme-broken'")
    models.save(project.folder / "net.onnx")
    # Several at once, as they must share the environment's creation and the store's.
    with ThreadPoolExecutor() as pool:
        arguments = ["run", "net.onnx", "--build", "acme@1.0"]
        options = {"expect": 3, "program": INSTALLED}
        runs = list(pool.map(lambda _: project.zoowatch(*arguments, **options), range(3)))
    assert all("libacme.so is gone" in run.stderr for run in runs)
    assert project.sql("SELECT outcome, attempts FROM results") == [
        {"outcome": "untested", "attempts": 3}
    ]


@pytest.mark.index
def test_an_unreachable_index_is_not_an_unknown_version(project, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{free_port()}/simple")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    assert "Connection refused" in build(project, "tvm@0.27.0rc0").log


@pytest.mark.index
def test_an_interpreter_that_is_broken_or_absent_is_named(project):
    config = f"compilers.tvm.python = '{sys.executable}'\ncompilers.tvm.env.PYTHONHOME = '/nowhere'"
    assert "not a working Python" in build(project, "tvm@installed", config).problem
    with pytest.raises(UserError, match=r"No Python 3\.99"):
        build(project, "tvm@installed", "compilers.tvm.python = '3.99'")
