"""Time and the driver's memory, at the usual size and at ten times that.

Name some of `models`, `rows`, `commits` and `weights` to run only those.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from tests.benchmarks.synthetic_store import synthetic_store
from tests.support import models
from tests.support.history import TVM, Repo, python_config, save_models
from tests.support.project import Project
from zoowatch.zoo.store.queries import stored_builds

ORT = ["--build", "onnxruntime@installed"]


def measured(project, *arguments, expect=(0, 1)):
    """Seconds, and the driver's peak in MB."""
    began, peak = time.monotonic(), 0
    with (project.folder / "output").open("w+") as output:
        process = project.start(*arguments, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with contextlib.suppress(OSError, TypeError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000
            time.sleep(0.02)
    assert process.returncode in expect, (project.folder / "output").read_text()[-3000:]
    return time.monotonic() - began, peak


def many_models(project, size):
    """Real jobs on ONNX Runtime, which is quick enough for the driver to show."""
    for number in range(2_000 * size):
        models.save(project.folder / f"models/{number}.onnx", name=f"{size} {number}")
    yield "run, with references", measured(project, "run", "models", *ORT)
    assert project.sql("SELECT DISTINCT outcome FROM results") == [{"outcome": "pass"}]
    yield "run again", measured(project, "run", "models", *ORT)


def many_rows(project, size):
    builds = stored_builds(synthetic_store(project.store, 2_000 * size, 50))
    models.save(project.folder / "net.onnx")
    yield "diff", measured(project, "diff", builds[0].label, builds[-1].label)
    yield "report", measured(project, "report")
    yield "run one job", measured(project, "run", "net.onnx", *ORT)
    yield "prune", measured(project, "prune", "--older-than", "1s")


def many_commits(project, size):
    count, repo = 1_000 * size, Repo(project.folder / "acme", TVM)
    stream = ""
    for number in range(count + 1):
        source = repo.passes(relu="ill-typed" if number >= count * 0.37 else None) + f"# {number}\n"
        stream += "commit refs/heads/main\n"
        stream += f"committer Acme <acme@example.invalid> {1_790_850_000 + number} +0000\n"
        stream += f"data <<END\nChange (#{number})\nEND\n"
        stream += f"M 100644 inline python/acme_passes.py\ndata <<END\n{source}END\n"
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=repo.folder, input=stream, text=True, check=True
    )
    project.write("zoowatch.toml", python_config(base=TVM))
    save_models(project.folder, "Relu")
    job, first = ["relu.onnx", "--pipeline", "acme"], f"acme@git:main~{count}"
    project.zoowatch("run", *job, "--build", first)  # It installs the packages.
    yield "bisect", measured(project, "bisect", *job, "--good", first, "--bad", "acme@git:main")
    assert project.sql("SELECT pr FROM culprits") == [{"pr": int(count * 0.37)}]
    synthetic_store(project.folder / "long.duckdb", 20, count)
    yield "report on as many builds", measured(project, "report", "--store", "long.duckdb")


def heavy_weights(project):
    side, layers = 8_192, 9
    nodes = [helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"]) for n in range(layers)]
    ends = [[helper.make_tensor_value_info(f"x{n}", 1, [1, side])] for n in (0, layers)]
    graph = helper.make_graph(nodes, "heavy", *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    with (project.folder / "weights").open("wb") as file:
        for layer in range(layers):
            values = np.random.default_rng(layer).standard_normal((side, side), "float32") / 90
            place = {"location": "weights", "offset": file.tell(), "length": values.nbytes}
            tensor = model.graph.initializer.add(name=f"w{layer}", data_type=1, dims=values.shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            values.tofile(file)
    (project.folder / "heavy.onnx").write_bytes(model.SerializeToString())
    seconds, peak = measured(project, "run", "heavy.onnx")
    (result,) = project.sql("SELECT outcome, message, peak_memory, max_error FROM results")
    size = (project.folder / "weights").stat().st_size / 1e9
    print(f"{size:.1f} GB of weights: {result}, {seconds:.0f} s, driver {peak:.0f} MB", flush=True)


def at_both_sizes(trial, scratch):
    found = []
    for size in (1, 10):
        found.append(dict(trial(Project(scratch / "project"), size)))
        shutil.rmtree(scratch / "project")
    for name, (usual, small) in found[0].items():
        large, peak = found[1][name]
        print(
            f"{trial.__name__}, {name}: {usual:.1f} → {large:.1f} s ({large / usual:.1f}×), "
            f"{small:.0f} → {peak:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    trials = {"models": many_models, "rows": many_rows, "commits": many_commits}
    for wanted in sys.argv[1:] or [*trials, "weights"]:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(ZOOWATCH_CONFIRM="no", ZOOWATCH_CACHE=f"{folder}/cache")
            if wanted == "weights":
                heavy_weights(Project(Path(folder)))
            else:
                at_both_sizes(trials[wanted], Path(folder))
