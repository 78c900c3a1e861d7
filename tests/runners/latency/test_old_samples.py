"""A stored sample that cannot be compared with the new one would hide a slowdown."""

import duckdb
import pytest

from tests.support import models
from tests.support.history import TINY

pytestmark = pytest.mark.probe

BOTH = ["relu.onnx", "--build", "old@installed", "--build", "new@installed"]


def on_other_hardware(project):
    with duckdb.connect(project.store, config={"autoinstall_known_extensions": False}) as store:
        store.execute("UPDATE raw.attempts SET hardware = 'another runner'")


def pruned(project):
    assert project.json("prune", "--older-than", "0.001s", "--keep", "0")["pass_runs"]


@pytest.mark.parametrize(("spoil", "attempts"), [(on_other_hardware, 2), (pruned, 2), (None, 1)])
def test_the_old_build_runs_again_only_if_its_sample_is_of_no_use(project, spoil, attempts):
    project.write(
        "zoowatch.toml",
        f"""
        latency.budget = 0.001
        compilers.old.runner = "{TINY.runner}"
        compilers.new = {{ runner = "{TINY.runner}", env.NEW = "1" }}
        """,
    )
    project.env = {"ZOOWATCH_CONFIRM": "yes"}
    models.save(project.folder / "relu.onnx", lambda g: [g.op("Relu", g.input("x", [2, 8]))])
    project.run(*BOTH[:3])
    if spoil:
        spoil(project)
    project.run(*BOTH)
    new, old = project.sql("SELECT attempts, hardware, pruned FROM results ORDER BY build")
    assert new["attempts"] == 1
    assert old == new | {"attempts": attempts}
