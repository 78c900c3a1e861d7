"""Plants small miscompiles in models of several dtypes, and counts those that `run` catches.

To measure another install of zoowatch, name its command. A job that passes with a drift above 1
counts as caught, as `diff` reports that against a right build.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

from huggingface_hub import snapshot_download

from tests.benchmarks.planted_miscompiles import onnx_models
from tests.benchmarks.planted_miscompiles.plants import PLANTS
from zoowatch.zoo.models.formats import TORCH

CONFIG = """
[compilers.planted_onnx]
runner = "onnx_compiler.py:PlantedOnnx"
[compilers.planted_torch]
runner = "torch_compiler.py:PlantedTorch"
"""
DISTILGPT2 = "distilbert/distilgpt2"
REVISION = "2290a62682d06624634c1f46a6ad5be0f47f38aa"


def write_zoo(folder):
    """Write the models and their config into `folder`, and return the PyTorch models' names."""
    shutil.copytree(Path(__file__).parent, folder, dirs_exist_ok=True)
    onnx_models.write(folder / "onnx_zoo")
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    checkpoint = snapshot_download(DISTILGPT2, revision=REVISION, allow_patterns=files)
    (folder / "checkpoint.py").write_text(f"FOLDER = {checkpoint!r}\n")
    config = CONFIG
    names = []
    networks = ("linear", "conv", "softmax", "cnn", "distilgpt2")
    for network, dtype in product(networks, ("float32", "float16", "bfloat16")):
        names.append(f"{network}_{dtype}")
        config += f'[models.{names[-1]}]\nbuilder = "torch_models.py:{names[-1]}"\n'
        config += 'requires = ["transformers==5.27.1"]\n'
    (folder / "zoowatch.toml").write_text(config)
    return names


def results_of(command, folder, build, models):
    pipelines = [f"--pipeline={name}" for name in PLANTS]
    arguments = [command, "run", *models, "--build", build, *pipelines, "--json"]
    subprocess.run(arguments, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    query = f"FROM results WHERE build LIKE '{build.partition('@')[0]}@%' AND outcome != 'skipped'"
    printed = subprocess.check_output([command, "sql", query, "--json"], cwd=folder)
    return json.loads(printed)


def report(results):
    planted, caught = Counter(), Counter()
    for result in results:
        assert result["outcome"] in ("pass", "mismatch"), result
        name = f"{result['pipeline']} in {result['model']}"
        is_caught = result["outcome"] == "mismatch" or (result["drift"] or 0) > 1
        if result["pipeline"] == "right":
            print(f"{'FALSE ALARM' if is_caught else 'right'}: {name}, drift {result['drift']}")
            continue
        if not is_caught:
            print(f"missed: {name}, drift {result['drift']:.2f}")
        for group in ("all", result["pipeline"], result["model"].rpartition("_")[2]):
            planted[group] += 1
            caught[group] += is_caught
    for group, count in sorted(planted.items()):
        print(f"{group}: {caught[group]} of {count} caught, {caught[group] / count:.0%}")


def main(command, folder):
    torch_models = write_zoo(folder)
    results = results_of(command, folder, "planted_onnx@installed", ["onnx_zoo"])
    torch_build = f"planted_torch@{TORCH.partition('==')[2]}"
    report(results + results_of(command, folder, torch_build, torch_models))


if __name__ == "__main__":
    own_command = str(Path(sys.executable).with_name("zoowatch"))
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else own_command, Path(scratch))
