"""`releases`: an interpreter for each version, as conda environments give."""

import sys
from importlib.metadata import version

import pytest

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.zoo.config import load_config
from zoowatch.zoo.records.specs import parse_spec
from zoowatch.zoo.support.errors import UserError

HELD = version("onnxruntime")


def catalog(project, *versions):
    """Every one of these interpreters is ours, and so holds the same release."""
    for each in versions:
        script = f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'
        project.write(f"envs/ort-{each}/python", script).chmod(0o755)
    config = 'compilers.onnxruntime.releases = "envs/ort-{version}/python"'
    return Catalog(load_config(project.write("zoowatch.toml", config)), print)


@pytest.mark.probe
def test_a_release_runs_in_its_interpreter(project):
    catalog(project, HELD)
    (result,) = project.run("smoke:mlp", "--build", f"onnxruntime@{HELD}").values()
    assert (result["build"], result["outcome"]) == (f"onnxruntime@{HELD}", "pass")


def test_a_range_has_the_installed_releases_in_the_order_of_their_versions(project):
    specs = catalog(project, "1.9.0", "1.10.0", "1.2.0", "2.0.0", "old").expand(
        ["onnxruntime@1.2.0..1.10.0"]
    )
    assert [spec.revision for spec in specs] == ["1.2.0", "1.9.0", "1.10.0"]


@pytest.mark.probe
def test_an_interpreter_with_another_release_is_untested(project):
    catalog(project, "1.2.0")
    done = project.zoowatch("run", "smoke:mlp", "--build", "onnxruntime@1.2.0", expect=3)
    assert f"has onnxruntime {HELD}, and not 1.2.0" in " ".join((done.stdout + done.stderr).split())


def test_a_release_that_is_not_there_names_its_path_and_those_that_are(project):
    with pytest.raises(UserError, match="matches no interpreter"):
        catalog(project).resolve(parse_spec("onnxruntime@1.3.0"))
    with pytest.raises(UserError, match=r"there is no .*ort-1\.3\.0/python.* one of 1\.2\.0"):
        catalog(project, "1.2.0").resolve(parse_spec("onnxruntime@1.3.0"))


def test_a_range_of_installed_releases_keeps_to_its_flavour(project):
    installed = catalog(project, "1.0+cpu", "1.1+cpu", "1.1+cu130", "1.2+cu130", "1.3+cpu")
    fits = installed.releases_between("onnxruntime", "1.0+cpu", "1.3+cpu")
    assert [(spec.revision, fit) for spec, fit in fits.items()] == [
        ("1.0+cpu", True),
        ("1.1+cpu", True),
        ("1.2+cpu", False),
        ("1.3+cpu", True),
    ]
