"""What the user sees while a build is made."""

from pathlib import Path

import pytest

from tests.support.history import TINY, Repo, backend_package, python_config, save_models
from tests.support.wheels import write_wheel
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.zoo.config import load_config
from zoowatch.zoo.records.specs import parse_spec

pytestmark = pytest.mark.index


@pytest.mark.probe
@pytest.mark.ray
def test_a_long_build_names_its_log_and_shows_its_last_line(project):
    go_on = project.folder / "go-on"
    command = f"echo '[1/2] first'; echo '[2/2] second'; until [ -e {go_on} ]; do sleep 0.2; done"
    project.write("zoowatch.toml", f'{python_config()}\ncompilers.acme.build = ["{command}"]')
    save_models(project.folder, "Relu")
    Repo(project.folder / "acme").python("first")
    with project.start("run", "relu.onnx", "--build", "acme@git:main") as running:
        try:
            announced = next(line for line in running.stderr if line.startswith("Building acme@"))
            shown = next(line for line in running.stderr if "[2/2] second" in line)
        finally:
            go_on.touch()
        rest = running.communicate()[1]
    assert shown.startswith("  Still building acme@git:")
    assert "[1/2] first\n" in Path(announced.partition("The log is ")[2].strip()).read_text()
    assert running.returncode == 0, rest


def test_installing_a_release_is_announced_and_finding_it_installed_is_not(project, monkeypatch):
    write_wheel(project.folder / "wheels", "acme-new", "1.0", {"acme_new.py": ""})
    monkeypatch.setenv("PIP_FIND_LINKS", str(project.folder / "wheels"))
    monkeypatch.setenv("ZOOWATCH_CACHE", str(project.scratch))
    config = f"[compilers.acme]\nrunner = '{TINY.runner}'\npackage = 'acme-new'"
    said = []
    for _ in range(2):
        catalog = Catalog(load_config(project.write("zoowatch.toml", config)), said.append)
        catalog.resolve(parse_spec("acme@1.0"))
    (line,) = [line for line in said if line.startswith("Installing")]
    assert line.startswith(
        "Installing acme@1.0, in an environment of its own. That downloads up to"
    )


@pytest.mark.probe
@pytest.mark.ray
def test_a_package_of_the_checkout_is_named_while_it_builds_and_has_a_log(project):
    go_on = project.folder / "go-on"
    repo = Repo(project.folder / "acme")
    wait = "print('compiling ffi.c', flush=True)\n"
    wait += f"while not os.path.exists('{go_on}'): time.sleep(0.1)"
    repo.commit("ffi", backend_package(f"import os, time\n{wait}", at="ffi/"))
    repo.python("first")
    config = python_config().replace("requires = [", 'requires = ["{checkout}/ffi", ')
    project.write("zoowatch.toml", f"{config}\ncompilers.acme.build = []")
    save_models(project.folder, "Relu")
    with project.start("run", "relu.onnx", "--build", "acme@git:main") as running:
        try:
            announced = next(line for line in running.stderr if line.startswith("Building "))
            log = Path(announced.partition("The log is ")[2].strip())
            assert log.exists()
            shown = next(line for line in running.stderr if "compiling ffi.c" in line)
        finally:
            go_on.touch()
        rest = running.communicate()[1]
    assert announced.startswith("Building the package acme-ffi of acme@git:")
    assert shown.startswith("  Still building the package acme-ffi of acme@git:")
    assert "compiling ffi.c" in log.read_text()
    assert running.returncode == 0, rest
