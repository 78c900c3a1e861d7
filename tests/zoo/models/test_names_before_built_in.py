"""A user's suite, model or folder goes before the built-in suite of the same name."""

import json

import pytest

from tests.support import models
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.stored_jobs import _completed
from zoowatch.zoo.config import load_config
from zoowatch.zoo.models.removals import StoredName, changes_to_the_zoo
from zoowatch.zoo.models.selection import select_models
from zoowatch.zoo.models.suites import SUITES
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result


@pytest.fixture
def select(project, monkeypatch, tmp_path_factory):
    """Every built-in suite has the one model "shipped"."""
    monkeypatch.chdir(project.folder)
    generated = tmp_path_factory.mktemp("generated")
    models.save(generated / "shipped.onnx", name="shipped")
    (generated / "settings.json").write_text(json.dumps({"shipped": {"tags": ["core"]}}))
    models.save(project.folder / "nets" / "mine.onnx", name="mine")

    def run(*arguments, config=""):
        config = load_config(project.write("zoowatch.toml", config))
        return select_models(arguments, config, lambda generators: [generated] * len(generators))

    return run


def stems(selection):
    assert selection.mistakes == []
    return [model.path.stem for model in selection.models]


@pytest.mark.parametrize("name", SUITES)
@pytest.mark.parametrize("kind", ["folder", "suite", "model"])
def test_the_users_name_goes_first_and_the_prefix_reaches_past_it(select, project, name, kind):
    assert (stems(select(name)), select(name).notes) == (["shipped"], [])
    config = {
        "folder": "",
        "suite": f'suites.{name}.models = ["nets"]',
        "model": f'models.{name}.path = "nets"',
    }[kind]
    if kind == "folder":
        models.save(project.folder / name / "tests" / "mine.onnx", name="mine")

    for argument in (name, f"{name}:m*"):
        selection = select(argument, config=config)
        assert stems(selection) == ["mine"]
        (note,) = selection.notes
        assert note.endswith(f"For the built-in suite, write builtin/{name}.")
    assert "has no model 'shipped'" in select(f"{name}:shipped", config=config).mistakes[0]

    for argument in (f"builtin/{name}", f"builtin/{name}:shipped"):
        selection = select(argument, config=config)
        (model,) = selection.models
        found_in = ("smoke", "builtin/smoke") if name == "nightly" else (name, argument)
        assert (model.name, model.suite, model.origin) == ("shipped", *found_in)
        assert selection.notes == []


def test_a_folder_of_source_code_is_no_zoo_and_that_is_said(select, project):
    project.write("frontends/importer.py", "")
    selection = select("frontends")
    assert stems(selection) == ["shipped"] and "holds no model" in selection.notes[0]


def test_a_folder_with_a_mistake_is_not_passed_over(select, project):
    models.save(project.folder / "hub" / "model.onnx")
    project.write("hub/zoowatch-model.json", "{")
    selection = select("hub")
    assert selection.models == [] and "has a mistake" in selection.mistakes[0]


@pytest.mark.parametrize("config", ["", 'suites.smoke.models = ["nets"]'])
def test_the_default_suite_is_the_built_in_one(select, project, config):
    assert (select().models[0].origin, select().notes) == ("smoke", [])
    models.save(project.folder / "smoke" / "mine.onnx")
    selection = select(config=config)
    assert stems(selection) == ["shipped"] and selection.models[0].origin == "builtin/smoke"
    (note,) = selection.notes
    assert "takes the built-in suite smoke, and not" in note


def test_a_suite_extends_the_built_in_one_of_its_name(select):
    config = 'suites.smoke.models = ["builtin/smoke", "nets"]'
    assert stems(select("smoke", config=config)) == ["shipped", "mine"]
    (mistake,) = select("smoke", config='suites.smoke.models = ["smoke"]').mistakes
    assert "includes itself" in mistake and "write builtin/smoke" in mistake


def test_the_prefix_is_never_a_folder_and_takes_seeds(select, project):
    models.save(project.folder / "builtin" / "smoke" / "mine.onnx")
    assert stems(select("builtin/smoke")) == ["shipped"]
    assert "is always the built-in suite" in select("builtin/smoke").notes[0]
    assert stems(select("./builtin/smoke")) == ["mine"]
    assert stems(select("builtin/generated@7")) == ["shipped"]
    assert "Did you mean 'modern'?" in select("builtin/modren").mistakes[0]


@pytest.mark.parametrize("name", ["smoke", "resnet"])
def test_a_folder_that_the_config_only_tunes_stays_in_the_zoo(select, project, name):
    models.save(project.folder / name / "model.onnx")
    project.write(f"{name}/zoowatch-model.json", "{}")
    config = f"models.{name}.atol = 1"
    (model,) = select(name, config=config).models
    assert model.origin == str(project.folder / name)
    stored = [
        StoredName("model", name, model.origin, str(model.path), False),
        StoredName("model", "shipped", "builtin/hub:shipped", "/cache/shipped.onnx", False),
    ]
    assert changes_to_the_zoo(stored, select("nets", config=config), load_config()) == []


def test_stored_jobs_are_found_where_they_came_from(select, project):
    models.save(project.folder / "smoke" / "other.onnx")
    models.save(project.folder / "nets" / "hub.onnx")
    stored = [
        Result(model, "tvm@1", "default", "llvm", Outcome.PASS, origin=origin)
        for model, origin in [("shipped", "smoke"), ("hub", str(project.folder / "nets"))]
    ]

    def again(*names):
        return select(*_completed(JobSelection(names), stored, load_config()).models)

    assert stems(again()) == ["shipped", "hub", "mine"]
    assert stems(again("shipped")) == ["shipped"]
    assert stems(again("hub")) == ["hub"] and "write builtin/hub" in again("hub").notes[0]
    assert stems(again("builtin/hub")) == ["shipped"]
