"""What the user sees while a build is made."""

from pathlib import Path

import pytest

from tests.support.history import TINY, Repo, python_config, save_models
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
    assert [line for line in said if line.startswith("Installing")] == [
        "Installing acme@1.0, in an environment of its own."
    ]
