import os
import signal

import pytest

from tests.support.history import TINY, save_models
from tests.support.project import INSTALLED, wait_until
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.runs import stored_runs

pytestmark = [pytest.mark.probe, pytest.mark.ray, pytest.mark.whole_ray]

WAITING = """
    import os, pathlib, time

    def make():
        def wait_for_release(module):
            if not pathlib.Path(os.environ["TMPDIR"], "release").exists():
                pathlib.Path(os.environ["TMPDIR"], "hanging").touch()
                time.sleep(600)
            return module
        return wait_for_release
"""


@pytest.mark.parametrize(
    ("how", "build"),
    [
        (signal.SIGINT, "tvm@installed"),
        (signal.SIGTERM, "tiny@installed"),
        (signal.SIGKILL, "tiny@installed"),
    ],
)
def test_a_stopped_run_keeps_its_results_leaves_no_process_and_resumes(project, how, build):
    save_models(project.folder, "Relu")
    project.write("waiting.py", WAITING)
    config = (
        f"pipelines.waiting.passes = ['waiting.py:make']\ncompilers.tiny.runner = '{TINY.runner}'"
    )
    project.write("zoowatch.toml", config)
    arguments = ["relu.onnx", "--pipeline", "default", "--pipeline", "waiting", "--build", build]
    driver = project.start("run", *arguments, start_new_session=True)
    try:
        wait_until((project.scratch / "hanging").exists)
        # Other commands work meanwhile, and an unfinished run is no verdict.
        assert project.sql("SELECT pipeline FROM results") == [{"pipeline": "default"}]
        project.zoowatch("diff", build, build, expect=3)
        assert len(project.processes()) > 5
        if how == signal.SIGINT:
            os.killpg(driver.pid, how)  # As a terminal does.
        else:
            driver.send_signal(how)
        _, error = driver.communicate(timeout=60)
    finally:
        driver.kill()
    assert [run.state for run in stored_runs(Store(project.store), 1)] == ["stopped"]
    if how != signal.SIGKILL:
        assert driver.returncode == 128 + how and "Traceback" not in error
    wait_until(lambda: not project.processes(), 20)

    (project.scratch / "release").touch()
    project.light_ray = True  # Only the Ray that is stopped needs its helpers.
    results = project.run(*arguments, by="pipeline", program=INSTALLED)
    assert {name: (r["outcome"], r["cached"]) for name, r in results.items()} == {
        "default": ("pass", True),
        "waiting": ("pass", False),
    }
    assert project.sql("SELECT DISTINCT attempts FROM results") == [{"attempts": 1}]
