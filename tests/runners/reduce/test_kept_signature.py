"""On a real TVM, a model with several failures keeps the one that it showed, at every step."""

from pathlib import Path
from tempfile import mkdtemp

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import models
from tests.support.large_networks import FAULTY_LAYERS
from zoowatch.runners.cli import terminal
from zoowatch.runners.reduce.reduction import Reduction
from zoowatch.runners.reduce.target_failure import TargetFailure
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.analysis.verdicts.rules import changes_between
from zoowatch.zoo.analysis.verdicts.signatures import signature_of
from zoowatch.zoo.config import Config
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Result, as_result

pytestmark = pytest.mark.probe

PASSED = Result("net", "build", "default", "llvm", Outcome.PASS)
SOUND_LAYERS = {
    "tanh": lambda g, x: g.op("Tanh", x),
    "scale": lambda g, x: g.op("Mul", x, g.weights(1, 2, 1, 1)),
    "residual": lambda g, x: g.op("Add", x, g.op("Sigmoid", x)),
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signatures")
    workspace = Workspace(Config(), folder / "results.duckdb", terminal, cpus=1)
    with workspace.sweeping() as sweeper:
        yield workspace, sweeper.executor, folder


@st.composite
def layers(draw):
    faulty = draw(st.lists(st.sampled_from(list(FAULTY_LAYERS)), min_size=2, unique=True))
    sound = draw(st.lists(st.sampled_from(list(SOUND_LAYERS)), max_size=6))
    return draw(st.permutations([*faulty, *sound]))


@settings(max_examples=6)
@given(layers())
def test_every_model_on_the_way_is_valid_and_has_the_first_signature(bench, names):
    workspace, executor, folder = bench
    scratch = Path(mkdtemp(dir=folder))

    def network(g):
        x = g.input("x", [1, 2, 4, 4])
        for name in names:
            x = (FAULTY_LAYERS | SOUND_LAYERS)[name](g, x)
        return [x]

    path = models.save(scratch / "net.onnx", network)
    plan = workspace.plan(JobSelection([str(path)]), workspace.catalog.expand(["tvm@installed"]))
    (job,), (resolved,) = plan.jobs, plan.builds
    (first,) = executor.run_variants([(Variant(job), resolved)])
    whole = as_result(first, PASSED)
    change = next(each for each in changes_between(PASSED, whole) if each.kind == whole.outcome)

    def check(progress):
        onnx.checker.check_model(progress.variant.job.model.path, full_check=True)
        (again,) = executor.run_variants([(progress.variant, resolved)])
        assert signature_of(as_result(again, PASSED)) == signature_of(whole)

    with Reduction(executor, TargetFailure(job, resolved, whole, change)) as reduction:
        best = reduction.run(first, 600, check)
    assert best.nodes[1] == 1
