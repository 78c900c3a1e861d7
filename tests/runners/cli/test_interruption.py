import os
import signal

import pytest

from tests.support import models
from tests.support.project import ROOT, wait_until


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_its_results_leaves_no_process_and_resumes(project, how):
    models.save(project.folder / "net.onnx")
    step = f"{ROOT}/tests/support/planted_passes.py:wait_for_release"
    project.write("zoowatch.toml", f"pipelines.waiting.passes = ['{step}']")
    arguments = ["net.onnx", "--pipeline", "default", "--pipeline", "waiting", "--jobs", "1"]
    driver = project.start("run", *arguments, start_new_session=True)
    try:
        wait_until((project.scratch / "hanging").exists)
        # Other commands work meanwhile, and an unfinished run is no verdict.
        assert project.sql("SELECT pipeline FROM results") == [{"pipeline": "default"}]
        project.zoowatch("diff", "tvm@installed", "tvm@installed", expect=3)
        assert len(project.processes()) > 5
        if how == signal.SIGINT:
            os.killpg(driver.pid, how)  # As a terminal does.
        else:
            driver.send_signal(how)
        _, error = driver.communicate(timeout=60)
    finally:
        driver.kill()
    if how != signal.SIGKILL:
        assert driver.returncode == 128 + how and "Traceback" not in error
    wait_until(lambda: not project.processes(), 20)

    (project.scratch / "release").touch()
    results = project.run(*arguments, by="pipeline")
    assert {name: (r["outcome"], r["cached"]) for name, r in results.items()} == {
        "default": ("pass", True),
        "waiting": ("pass", False),
    }
    assert project.sql("SELECT DISTINCT attempts FROM results") == [{"attempts": 1}]
