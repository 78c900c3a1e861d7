import subprocess
import sys
from pathlib import Path

from tests.support.project import ROOT

RUN_BY_PATH = {"bare_loop", "reduce_check"}  # in an environment of their own


def test_every_benchmark_still_finds_what_it_imports():
    """They take too long to run here, and would otherwise break unseen when a module moves."""
    names = {file.stem for file in Path(__file__).parent.glob("*.py")} - RUN_BY_PATH
    names |= {
        f"{file.parent.name}.__main__" for file in Path(__file__).parent.glob("*/__main__.py")
    }
    code = "".join(f"import tests.benchmarks.{name}\n" for name in sorted(names))
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
