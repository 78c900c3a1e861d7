import subprocess
import sys

from tests.support.project import ROOT, own_mounts


def test_kills_and_a_full_disk_lose_and_double_nothing():
    """A short one; `make soak` kills a hundred times."""
    own_mounts()
    command = [sys.executable, "-m", "tests.support.soak", "4"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "none lost or doubled" in done.stdout, done.stderr
