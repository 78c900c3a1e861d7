"""`nightly` stands for the suites that a compiler reads, and a pattern generates only its part."""

import json
from pathlib import Path

import pytest

from tests.support import models
from zoowatch.zoo.config import Config
from zoowatch.zoo.models.removals import StoredName, changes_to_the_zoo
from zoowatch.zoo.models.selection import select_models
from zoowatch.zoo.models.suites import SUITES
from zoowatch.zoo.records.manifests import Manifest, built_in_manifests, nightly_suites


class Generators:
    """Each writes one model, which has the generator's name."""

    def __init__(self, folder):
        self.folder, self.calls = folder, []

    def __call__(self, generators):
        self.calls.append(list(generators))
        folders = []
        for generator in generators:
            name = generator.partition("#")[0].rpartition(":")[2]
            folders.append(self.folder / name)
            models.save(folders[-1] / f"{name}.onnx", name=name)
            (folders[-1] / "settings.json").write_text(json.dumps({name: {}}))
        return folders


@pytest.fixture
def generate(tmp_path):
    return Generators(tmp_path)


def test_its_suites_are_generated_together_and_keep_their_names(generate):
    selection = select_models(["nightly"], Config(), generate, nightly=["smoke", "decoders"])
    assert generate.calls == [["smoke_onnx", "smoke_tflite", "decoders"]]
    assert [model.suite for model in selection.models] == ["smoke", "smoke", "decoders"]


@pytest.mark.parametrize("argument", ["nightly", "mine"])
def test_one_compilers_night_takes_no_model_out_of_anothers(generate, argument):
    config = Config(suites={"mine": {"models": ["nightly"]}})
    (model,) = select_models([argument], config, generate, nightly=["decoders"]).models
    stored = StoredName("model", model.name, model.origin, str(model.path), removed=False)
    other = select_models([argument], config, generate, nightly=["smoke"])
    assert changes_to_the_zoo([stored], other, config) == []


def test_every_adapter_has_one_and_a_users_may_do_without():
    for manifest in built_in_manifests().values():
        assert manifest.nightly and set(manifest.nightly) < SUITES.keys()
    assert nightly_suites(Manifest(Path(), "tvm")) == built_in_manifests()["tvm"].nightly
    assert nightly_suites(Manifest(Path(), "tvm", nightly=("qnn",))) == ("qnn",)
    assert "generated-core" in nightly_suites(Manifest(Path(), "acme"))


def test_a_misspelt_suite_in_a_manifest_is_named(generate):
    (mistake,) = select_models(["nightly"], Config(), generate, nightly=["smok"]).mistakes
    assert "names 'smok'" in mistake and "Did you mean 'smoke'?" in mistake


def test_a_pattern_is_handed_to_the_generators_up_to_its_first_wildcard(generate):
    selection = select_models(["generated:oper*s"], Config(), generate)
    assert [model.name for model in selection.models] == ["operators"]
    assert generate.calls == [[f"{name}#oper" for name in SUITES["generated"].generators]]


def test_many_patterns_generate_the_whole_suite_once(generate):
    select_models([f"generated:model{number}" for number in range(100)], Config(), generate)
    calls = list(filter(None, generate.calls))
    assert len(calls) == 9 and calls[-1] == list(SUITES["generated"].generators)


def test_a_pattern_that_no_name_starts_like_gets_a_remedy(generate):
    (mistake,) = select_models(["generated:clip"], Config(), generate).mistakes
    assert mistake.startswith("generated has no model 'clip'. No name there starts like that.")
