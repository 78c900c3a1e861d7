"""zoowatch works away from its checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.support.project import ROOT, system_program
from zoowatch.runners.builds.packages.uv import uv


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree's files, committed to a repository of their own."""
    git, folder = system_program("git"), tmp_path_factory.mktemp("clone")
    for name in ("zoo", "runners", "dashboard"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All"]):
        subprocess.run([git, *command], cwd=folder, check=True)
    return folder


def must(*arguments):
    done = uv(*arguments)
    assert done.code == 0, done.log


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """One for both origins, as they have the same dependencies. Each brings its own zoowatch."""
    folder = tmp_path_factory.mktemp("environment")
    must("venv", "--python", sys.executable, folder)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_zoowatch_runs_with_no_further_download(
    clone, environment, project, origin, monkeypatch
):
    monkeypatch.delenv("UV_CONSTRAINT")  # The packages that a user gets.
    source = f"git+{clone.as_uri()}"
    if origin == "wheel":
        must("build", "--wheel", "--python", sys.executable, "--out-dir", project.folder, clone)
        (source,) = project.folder.glob("*.whl")
    python = environment / "bin/python"
    must("pip", "install", "--python", python, "--reinstall-package", "zoowatch", source)

    project.env = {"PYTHONDONTWRITEBYTECODE": "", "UV_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}
    results = project.run("smoke:mlp", program=[environment / "bin/zoowatch"])
    assert (results["mlp"]["build"], results["mlp"]["outcome"]) == ("tvm@installed", "pass")
    for name in ("zoowatch/dashboard/app.py", "zoowatch/py.typed", "zoowatch_probe/py.typed"):
        assert next(environment.glob(f"lib/*/site-packages/{name}"))
    code = "import zoowatch; print(zoowatch.Session().sql('SELECT outcome FROM results'))"
    assert "'pass'" in project.zoowatch("-c", code, program=[python]).stdout


def test_every_dependency_has_a_wheel_for_arm_linux():
    flags = ["--python-platform", "aarch64-manylinux_2_34", "--only-binary", ":all:"]
    done = uv("pip", "compile", "--python", sys.executable, *flags, ROOT / "pyproject.toml")
    assert done.code == 0 and "\ntensorflow==" in done.output, done.log
