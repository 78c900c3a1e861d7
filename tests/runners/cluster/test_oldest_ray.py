"""The oldest release of Ray that pyproject.toml accepts."""

import re
import sys

import pytest

from tests.support import models
from tests.support.network import LOOPBACK, addresses_in, traced
from tests.support.project import ROOT
from zoowatch.runners.builds.packages.uv import uv

pytestmark = [
    pytest.mark.probe,
    pytest.mark.ray,
    pytest.mark.index,
    pytest.mark.system,
    pytest.mark.two_jobs,
]

PROGRAM = """
import zoowatch
outcome = zoowatch.Session().run("net.onnx").results[0].outcome
import ray
has_token = ray._raylet.get_authentication_mode() == ray._raylet.AuthenticationMode.TOKEN
print(ray.__version__, outcome, has_token)
"""


def listens_on_all_addresses(log):
    """Older releases bind to 0.0.0.0 to find a free port, and close that socket unused."""
    bound_to_all = {}
    for line in log.read_text().splitlines():
        if call := re.match(r"(\d+) +(bind|listen)\((\d+),", line):
            thread, name, descriptor = call.groups()
            if name == "bind":
                bound_to_all[thread, descriptor] = '"0.0.0.0"' in line
            elif bound_to_all.get((thread, descriptor)):
                return True
    return False


def test_it_runs_a_job_with_a_token_on_loopback_and_leaves_no_process(project, tmp_path_factory):
    oldest = re.search(r'"ray>=([\d.]+),', (ROOT / "pyproject.toml").read_text())[1]
    packages = tmp_path_factory.mktemp("oldest-ray")
    flags = ["--python", sys.executable, "--no-deps", "--target", packages]
    done = uv("pip", "install", *flags, f"ray=={oldest}")
    assert done.code == 0, done.log

    models.save(project.folder / "net.onnx")
    project.env = {"PYTHONPATH": str(packages)}
    log = project.folder / "calls.log"
    done = project.zoowatch("-c", PROGRAM, program=(*traced(log)[:-1], sys.executable))
    assert done.stdout == f"{oldest}.0 pass True\n"
    assert addresses_in(log) - {"0.0.0.0"} <= LOOPBACK and addresses_in(log) & LOOPBACK
    assert not listens_on_all_addresses(log)
    assert not project.processes()
