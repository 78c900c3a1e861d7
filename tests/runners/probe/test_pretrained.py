"""Models of transformers and timm, and ONNX repositories, on real compilers."""

import json
import re
import shutil
import subprocess
import sys

import onnx
import pytest

from tests.support.hub_cache import offline_hub
from tests.support.project import ROOT, SharedProject
from zoowatch.runners.builds.packages.extras import with_extras
from zoowatch.runners.host import supervisor
from zoowatch.runners.host.supervisor import Launch
from zoowatch.runners.sweep.references import case_file
from zoowatch.zoo.config import Config
from zoowatch.zoo.models.formats import FORMATS
from zoowatch.zoo.models.selection import select_models
from zoowatch.zoo.suites.graph import Graph
from zoowatch_probe.formats.cases import read_sets
from zoowatch_probe.protocol import Options

pytestmark = [pytest.mark.probe, pytest.mark.index, pytest.mark.long]

TORCH = "torch@2.13.0"
ORT = "onnxruntime@1.32.0"
PROMPT_TOKENS = 23
STEPS = 8
PASSES = ("pass", None)  # with no note, so its values were compared on real inputs
BACKENDS = '''
import torch

def sharper(module, inputs):
    """Runs the graph eagerly, and in bfloat16 with an attention scale that is 20% too large."""
    is_halved = any(getattr(value, "dtype", None) == torch.bfloat16 for value in inputs)
    for node in module.graph.nodes:
        if is_halved and node.target is torch.nn.functional.scaled_dot_product_attention:
            node.update_kwarg("scale", node.kwargs["scale"] * 1.2)
    module.recompile()
    return module.forward
'''
BUILDER = """
import torch
import zoowatch_probe.pretrained.modules  # It lets torchvision load.
from transformers import AutoModelForCausalLM

def make(folder):
    return AutoModelForCausalLM.from_pretrained(folder), (torch.tensor([[1, 2, 3]]),)
"""
CONFIG = """
pipelines.sharper.passes = ["planted/backends.py:sharper"]
models.own = {{ path = "own", trust = true }}
models.untrusted = {{ path = "own", signature = "main" }}
models.halved = {{ path = "llama", dtype = "bfloat16", signature = "decode" }}

[models.plain]
builder = "planted/builder.py:make"
checkpoint = "llama"
requires = {requires}

[compilers.breaking]
runner = "torch"
package = "torch"
env.BREAKS = "1"
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    project = SharedProject(tmp_path_factory.mktemp("pretrained"))
    requires = FORMATS["pretrained"].requires
    launch, _lease = with_extras(Launch(sys.executable, Options("")), requires)
    script = ROOT / "tests/support/tiny_transformers.py"
    code = f"import sys; sys.path += {launch.options.packages}\n{script.read_text()}"
    subprocess.run([sys.executable, "-c", code], cwd=project.folder, check=True)
    project.write("planted/backends.py", BACKENDS)
    project.write("planted/builder.py", BUILDER)
    project.write("zoowatch.toml", CONFIG.format(requires=list(requires[1:])))
    return project


def tokens(project):
    rows = project.sql("SELECT model, unnest(tokens), run_ms FROM results WHERE tokens NOT NULL")
    assert all(row["run_ms"] > 0 for row in rows)
    return {row["model"]: (row["phase"], row["same"]) for row in rows}


def outcomes(results):
    return {name: (result["outcome"], result["message"]) for name, result in results.items()}


@pytest.mark.system
def test_torch_compile_gets_real_modules_and_a_break_in_their_code_is_a_regression(
    saved, monkeypatch
):
    # These jobs have a backend of their own, so no probe needs to try out vector instructions.
    monkeypatch.setitem(supervisor._FIXED, "TORCHINDUCTOR_VEC_ISA_OK", "0")
    # One test, as each start of PyTorch takes longer than all these jobs.
    results = saved.run("own", "t5", "untrusted", "halved", "--pipeline=sharper", "--build", TORCH)
    wrong = results.pop("halved")
    assert (wrong["outcome"], wrong["pass"]) == ("mismatch", "sharper")
    assert "needs `trust`" in results.pop("untrusted")["message"]
    assert outcomes(results) == dict.fromkeys(["own", "own@decode", "t5", "t5@decode"], PASSES)
    assert tokens(saved)["t5@decode"] == ("decode", STEPS)
    rows = saved.sql("SELECT model, fallbacks FROM results WHERE conversion IS NULL")
    # T5's cache starts with one token, and Dynamo takes a size of 1 for a fixed one.
    assert {row["model"]: row["fallbacks"] for row in rows if row["fallbacks"]} == {
        "t5@decode": {"recompile": 1}
    }
    assert len(rows) == 6

    summary = saved.json("reduce", "halved", "--bad", TORCH, "--out", "bug")
    assert (summary["kind"], summary["reproduces"]) == ("mismatch", True)

    builds = [TORCH, "breaking@2.13.0"]
    saved.run("own:own@decode", "--pipeline=sharper", "--build", builds[1])
    diff = saved.json("diff", *builds, "--model=own@decode", expect=1)
    (regression,) = diff["regressions"]
    assert (regression["kind"], regression["models"]) == ("fallbacks", ["own@decode"])
    assert "graph break" in regression["message"]
    assert (diff["identical"], diff["moved"]) == (1, [])
    assert [job["same"] for job in diff["tokens"]] == [STEPS, STEPS]
    printed = saved.zoowatch("diff", *reversed(builds), "--model=own@decode").stdout
    assert "Outputs are bit-identical in 1 of 1 job." in printed and "8 of 8" in printed


def test_other_compilers_get_an_export_whose_cache_can_grow(saved):
    results = saved.run("t5:t5", "sliding:*@decode", "plain", "--build", ORT)
    assert outcomes(results) == dict.fromkeys(
        ["t5", "t5@decode", "sliding@decode", "plain"], PASSES
    )
    assert tokens(saved)["sliding@decode"] == tokens(saved)["t5@decode"] == ("decode", STEPS)
    for row in saved.sql("FROM results"):
        assert " to onnx" in row["conversion"] and row["max_error"] < 1e-4
        assert bool(row["frozen"]) == (row["model"] == "t5")

    _, decoding = select_models([str(saved.folder / "sliding")], Config(), None).models
    fed = [step["inputs"][0].item() for step in read_sets(case_file(decoding))]
    assert fed == json.loads((saved.folder / "sliding.json").read_text())
    assert len(set(fed)) > 2


def test_a_folder_that_is_not_the_whole_model_gets_no_verdict(saved):
    def copy(name, **changes):
        config = json.loads((saved.folder / "llama/config.json").read_text())
        folder = shutil.copytree(saved.folder / "llama", saved.folder / "bad" / name)
        (folder / "config.json").write_text(json.dumps(config | changes))
        return folder

    copy("deeper", num_hidden_layers=3)
    copy("unknown", architectures=["AcmeModel"])
    (copy("adapted") / "adapter_config.json").write_text("{}")
    mute = shutil.copytree(saved.folder / "t5", saved.folder / "bad/mute")
    for file in mute.glob("tokenizer*"):
        file.unlink()
    causes = {
        "deeper": "% of its weights, such as model.layers.1",
        "unknown": "names no class of transformers",
        "adapted": "It has an adapter",
        "mute": "It has no tokenizer",
    }
    results = saved.run(*(f"bad:{name}" for name in causes), "--build", ORT, expect=3)
    for name, cause in causes.items():
        assert results[name]["outcome"] == "untested" and cause in results[name]["message"]
        assert "trust" not in results[name]["message"]


def test_models_run_by_name_with_no_config(project):
    addresses = ["hf:timm/resnet18.a1_in1k", "hf:Xenova/all-MiniLM-L6-v2"]
    results = project.run(*addresses, "--build", ORT)
    assert outcomes(results) == {
        "resnet18.a1_in1k": PASSES,
        "all-MiniLM-L6-v2": PASSES,
    }
    assert all(0 < row["max_error"] < 1e-3 for row in project.sql("FROM results"))


def save_decoder(path):
    """Saves a decoder with the inputs and outputs that ONNX exports of language models have."""
    g = Graph("decoder")
    ids = g.input("input_ids", ["batch", "new"], "int64")
    positions = g.input("position_ids", ["batch", "new"], "int64")
    past = g.input("past_key_values.0.key", ["batch", 1, "past", 8])
    new = g.op(
        "Add", g.op("Gather", g.weights(64, 8), ids), g.op("Gather", g.weights(64, 8), positions)
    )
    present = g.op("Concat", past, g.op("Unsqueeze", new, g.ints(1)), axis=2)
    context = g.op("ReduceMean", present, axes=[2], keepdims=0)
    logits = g.dense(g.op("Add", new, context), 8, 64)
    for name, value in [("logits", logits), ("present.0.key", present)]:
        g.nodes.append(onnx.helper.make_node("Identity", [value], [name]))
    onnx.save(g.model(["logits", "present.0.key"]), path)


def test_an_onnx_language_model_is_fed_its_tokenizers_text_and_its_own_cache(saved, monkeypatch):
    folder = offline_hub(saved, monkeypatch)("acme/exported")
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        shutil.copy(saved.folder / "llama" / name, folder)
    save_decoder(folder / "model.onnx")
    results = saved.run("hf:acme/exported", "--build", ORT)
    assert outcomes(results) == {"exported": PASSES, "exported@decode": PASSES}
    assert tokens(saved) == {
        "exported": ("prefill", PROMPT_TOKENS),
        "exported@decode": ("decode", STEPS),
    }
    printed = saved.zoowatch("run", "hf:acme/exported", "--build", ORT).stdout
    assert re.search(rf"exported +{ORT} +31 of 31 +0 +[\d.]+ +[\d.]+\n", printed)
