"""With `keep_weights = true`, TVM's frontend makes parameters of the weights."""

from dataclasses import replace

import pytest

from tests.support import models
from tests.support.direct_jobs import DirectJobs
from tests.support.direct_reproducers import printed_by, reproducer

pytestmark = pytest.mark.probe

TVM = "tvm@installed"


def test_the_weights_are_bound_after_the_import_and_give_the_same_outputs(tmp_path):
    with DirectJobs(tmp_path) as jobs:
        plain_model = jobs.model(models.two_layers)
        model = jobs.model(models.two_layers, keep_weights=True)
        assert model.id != plain_model.id
        plain, kept = jobs.run(plain_model, TVM), jobs.run(model, TVM)
        assert (kept.outcome, kept.goal) == ("pass", "compare")
        assert "BindParams" in [run.name for run in kept.passes]
        assert "BindParams" not in [run.name for run in plain.passes]

        failed = replace(kept, outcome="error", stage="run", message="It does not run.")
        script = reproducer(jobs, model, TVM, failed, tmp_path / "bug")
    assert "keep_params_in_input=True" in script.read_text()
    assert printed_by(script) == "No failure.\n"
