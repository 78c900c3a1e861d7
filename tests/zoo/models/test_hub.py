"""Which models an hf: address or a pretrained folder stands for, and which files they get."""

import json

import pytest

from tests.support import models
from tests.support.hub_cache import offline_hub
from zoowatch.zoo.config import load_config
from zoowatch.zoo.models.selection import select_models

ENCODER = {"model_type": "bert", "architectures": ["BertModel"]}
DECODER = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}


@pytest.fixture
def add(project, monkeypatch):
    return offline_hub(project, monkeypatch)


@pytest.fixture
def select(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    def run(*arguments, config=""):
        return select_models(arguments, load_config(project.write("zoowatch.toml", config)), None)

    return run


def names(selection):
    assert selection.mistakes == []
    return [model.name for model in selection.models]


def files(model):
    return sorted(file.name for file in [model.path, *model.external])


def add_onnx(add, repo, *paths):
    folder = add(repo, "tokenizer.json", config=ENCODER)
    for path in paths:
        models.save(folder / path)


def test_a_repository_brings_its_shards_and_tokenizer_and_no_code(add, select):
    shards = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
    needed = [*shards, "model.safetensors.index.json", "tokenizer.json"]
    others = ["pytorch_model.bin", "consolidated.safetensors", "onnx/model.onnx", "modeling.py"]
    add("acme/net-v1.5", *needed, *others, config=ENCODER)
    (model,) = select("hf:acme/net-v1.5").models
    assert (model.name, model.format, model.problem) == ("net-v1.5", "pretrained", None)
    assert files(model) == ["config.json", *needed]
    assert sorted(file.name for file in model.path.parent.iterdir()) == files(model)

    config = 'models.mine = { path = "hf:acme/net-v1.5", trust = true }'
    (trusted,) = select("mine", config=config).models
    assert "modeling.py" in files(trusted) and trusted.id != model.id
    assert select("hf:acme/net-v1.5").models[0].id == model.id


def test_a_branch_stays_at_its_first_commit(add, select):
    add("acme/net", "model.safetensors", config=ENCODER)
    first = select("hf:acme/net").models[0]
    add("acme/net", "model.safetensors", config=DECODER, commit="b" * 40)
    assert [model.id for model in select("hf:acme/net").models] == [first.id]
    assert names(select(f"hf:acme/net@{'b' * 40}")) == ["net", "net@decode"]


def test_a_language_model_has_its_decoding_as_a_second_model(add, select):
    add("acme/talk", "model.safetensors", config=DECODER)
    config = 'models.talk = { dtype = "bfloat16", dims.sequence = 128 }'
    first, later = select("hf:acme/talk", config=config).models
    assert (first.name, later.name) == ("talk", "talk@decode")
    assert (first.settings.dims, later.settings.dims) == ({"sequence": 128}, {})
    assert later.settings.dtype == "bfloat16"
    assert later.id not in [first.id, select("hf:acme/talk").models[1].id]
    assert names(select("hf:acme/talk:*@decode")) == ["talk@decode"]
    declared = 'models.mine.path = "hf:acme/talk"'
    assert names(select(config=declared)) == ["mine", "mine@decode"]


def test_repositories_of_one_name_keep_their_owners(add, select):
    add("acme/net", "model.safetensors", config=ENCODER)
    add_onnx(add, "other/net", "onnx/model.onnx")
    assert names(select("hf:acme/net", "hf:other/net")) == ["acme/net", "other/net"]


def test_an_onnx_repository_stands_for_its_plain_files(add, select):
    add_onnx(add, "acme/one", "onnx/model.onnx", "onnx/model_q4.onnx", "onnx/decoder_model.onnx")
    (model,) = select("hf:acme/one").models
    assert (model.name, model.path.name, model.problem) == ("one", "model.onnx", None)
    assert [file.name for file in model.given_files] == ["config.json", "tokenizer.json"]
    add_onnx(add, "acme/two", "encoder.onnx", "encoder_fp16.onnx", "decoder.onnx")
    assert names(select("hf:acme/two")) == ["two@decoder", "two@encoder"]


@pytest.mark.parametrize(
    ("held", "remedy"),
    [
        ([f"voice{number}.onnx" for number in range(5)], "as in hf:acme/net/voice0.onnx"),
        (["en/model.onnx", "fr/model.onnx"], "as in hf:acme/net/en/model.onnx"),
        (["net.tflite"], "hf:ORG/REPO/FILE"),
        (["config.json", "pytorch_model.bin"], "`trust = true`"),
    ],
)
def test_a_repository_that_is_no_one_safe_model_is_a_mistake(add, select, held, remedy):
    add("acme/net", *held)
    selection = select("hf:acme/net")
    assert not selection.models and remedy in selection.mistakes[0]


def test_a_repository_out_of_reach_is_a_gap_also_under_a_pattern(add, select):
    for argument in ("hf:acme/absent", "hf:acme/absent:absent@decode"):
        (model,) = select(argument).models
        assert "Could not download hf:acme/absent" in model.problem


def test_a_saved_folder_is_a_model_unless_it_holds_others(select, project):
    project.write("tuned/config.json", json.dumps(DECODER))
    weights = project.write("tuned/model.safetensors", "first")
    before = select("tuned")
    assert names(before) == ["tuned", "tuned@decode"]
    weights.write_text("trained further")
    assert select("tuned").models[0].id != before.models[0].id
    assert names(select(".")) == ["tuned", "tuned@decode"]
    latest = select("tuned").models[0].id
    project.write("tuned/named_by_the_config.safetensors", "other weights")
    assert select("tuned").models[0].id != latest
    models.save(project.folder / "tuned/onnx/net.onnx")
    assert names(select("tuned")) == ["net"]
    assert names(select("tuned/config.json")) == ["tuned", "tuned@decode"]


def test_a_dtype_is_refused_where_it_would_change_nothing(select, project):
    models.save(project.folder / "net.onnx")
    selection = select("net.onnx", config='models.net.dtype = "float16"')
    assert not selection.models and "`dtype` is for" in selection.mistakes[0]


def test_code_of_its_own_decodes_if_its_auto_class_generates(add, select):
    own = {"architectures": ["Own"], "auto_map": {"AutoModelForCausalLM": "modeling.Own"}}
    add("acme/own", "model.safetensors", config=own)
    assert names(select("hf:acme/own")) == ["own", "own@decode"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("acme/net-1.5", "hf:acme/net-1.5"),
        ("https://huggingface.co/acme/net/tree/main", "hf:acme/net"),
        ("hf:acme/net@decode", "hf:acme/net:net@decode"),
    ],
)
def test_a_near_miss_of_an_address_gets_the_right_one(select, typed, meant):
    assert select(typed).mistakes[0].endswith(f"write {meant}.")
