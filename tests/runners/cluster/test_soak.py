import subprocess
import sys

import pytest

from tests.support.project import ROOT, own_mounts

pytestmark = [
    pytest.mark.probe,
    pytest.mark.ray,
    pytest.mark.system,
    pytest.mark.two_jobs,
    pytest.mark.long,
]


def test_kills_and_a_full_disk_lose_and_double_nothing():
    """A short one; `make soak` kills a hundred times."""
    own_mounts()
    command = [sys.executable, "-m", "tests.support.soak", "4"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "none lost or doubled" in done.stdout, done.stderr
