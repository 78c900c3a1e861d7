"""zoowatch works away from its checkout."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.specifiers import SpecifierSet

from tests.support.project import ROOT, system_program
from zoowatch.runners.builds.packages.bytecode import link_known_bytecode
from zoowatch.runners.builds.packages.uv import uv

pytestmark = [pytest.mark.index, pytest.mark.long]

# Where each folder is installed. The first that matches counts.
PACKAGES = {
    "runners/probe/": "zoowatch_probe/",
    "runners/public/": "zoowatch/",
    "runners/": "zoowatch/runners/",
    "zoo/": "zoowatch/zoo/",
    "dashboard/": "zoowatch/dashboard/",
}
# Its last two lines are wrong, which shows only with our types.
TYPED = """\
import zoowatch
from zoowatch_probe.adapter import Adapter

flags: str = Adapter.takes_flags
zoowatch.Session(jobs="many")
"""
# Reading the dependencies' types too would take far longer.
MYPY_CONFIG = """
[mypy]
follow_imports = skip
[mypy-zoowatch,zoowatch.runners.api.*,zoowatch_probe.*]
follow_imports = silent
"""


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


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, clone, environment, tmp_path_factory):
    """The environment, with the zoowatch of one origin."""
    source = f"git+{clone.as_uri()}"
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("UV_CONSTRAINT")  # The packages that a user gets.
        if request.param == "wheel":
            wheels = tmp_path_factory.mktemp("wheels")
            must("build", "--wheel", "--python", sys.executable, "--out-dir", wheels, clone)
            (source,) = wheels.glob("*.whl")
        python = environment / "bin/python"
        must("pip", "install", "--python", python, "--reinstall-package", "zoowatch", source)
    link_known_bytecode(environment)
    return environment


@pytest.mark.probe
@pytest.mark.ray
def test_it_runs_with_no_further_download_beside_a_users_own_zoo(installed, project, monkeypatch):
    monkeypatch.delenv("UV_CONSTRAINT")
    for module in ("zoo", "runners", "dashboard"):
        project.write(f"{module}.py", "raise SystemExit('A file of the user was imported.')")
    offline = {"PYTHONDONTWRITEBYTECODE": "", "UV_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}
    for path in (".", ""):  # The second time, the result is known.
        project.env = offline | {"PYTHONPATH": path}
        results = project.run("smoke:mlp", program=[installed / "bin/zoowatch"])
        assert (results["mlp"]["build"], results["mlp"]["outcome"]) == ("tvm@installed", "pass")
    code = "import zoowatch.dashboard.server, zoowatch_probe.adapter; "
    code += "print(zoowatch.Session().sql('SELECT outcome FROM results'))"
    assert "'pass'" in project.zoowatch("-c", code, program=[installed / "bin/python"]).stdout


def installed_name(source):
    for folder, package in PACKAGES.items():
        if source.startswith(folder):
            return package + source.removeprefix(folder)
    raise AssertionError(f"{source} is in no package")


def test_it_installs_each_file_of_the_source_once_in_two_packages(installed, clone):
    command = [system_program("git"), "ls-files", "zoo", "runners", "dashboard"]
    sources = subprocess.check_output(command, cwd=clone, text=True).splitlines()
    (folder,) = installed.glob("lib/*/site-packages/zoowatch-*.dist-info")
    files = {str(file) for file in metadata.Distribution.at(folder).files}
    files = {file for file in files if not file.startswith(folder.name)}
    assert files == {"../../../bin/zoowatch", *map(installed_name, sources)}
    assert {"zoowatch/dashboard/app.py", "zoowatch/py.typed", "zoowatch_probe/py.typed"} <= files


@pytest.mark.parametrize("installed", ["wheel"], indirect=True)
def test_mypy_sees_the_types_of_both_packages(installed, project):
    project.write("mine.py", TYPED)
    mypy = [sys.executable, "-m", "mypy", "--python-executable", installed / "bin/python"]
    project.write("mypy.ini", MYPY_CONFIG)
    said = project.zoowatch("mine.py", program=mypy, expect=1).stdout
    errors = re.findall(r"^mine.py:(\d+): error: .*\[([\w-]+)\]$", said, re.MULTILINE)
    assert errors == [("4", "assignment"), ("5", "arg-type")], said


def test_every_dependency_has_a_wheel_for_arm_linux():
    flags = ["--python-platform", "aarch64-manylinux_2_34", "--only-binary", ":all:"]
    done = uv("pip", "compile", "--python", sys.executable, *flags, ROOT / "pyproject.toml")
    assert done.code == 0 and "\ntensorflow==" in done.output, done.log


def test_every_dependency_has_a_wheel_for_the_newest_python_that_we_accept():
    accepted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    *_, newest = SpecifierSet(accepted).filter(f"3.{minor}" for minor in range(100))
    flags = ["--python-version", newest, "--only-binary", ":all:"]
    done = uv("pip", "compile", "--python", sys.executable, *flags, ROOT / "pyproject.toml")
    assert done.code == 0, done.log
    assert f"needs Python 3.11 to {newest}." in (ROOT / "Makefile").read_text()
