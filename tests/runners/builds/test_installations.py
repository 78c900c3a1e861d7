"""An installed compiler is another build once anything that was installed with it has changed."""

import json
import subprocess
import sys
import sysconfig

import pytest

from tests.support import models

pytestmark = pytest.mark.probe

ADAPTER = """
    import numpy as np
    from zoowatch_probe.adapter import Adapter, Program

    class Toy(Adapter):
        module = "toy"
        def load(self, model): return None
        def compile(self, module, runnable): return __import__("toy").floor()
        def bind(self, floor, inputs, names): return Program(lambda: [np.maximum(*inputs, floor)])
"""
FROM_A_MODULE = "def floor(): return __import__('kernels').FLOOR"
FROM_A_PROGRAM = """
    import os, subprocess
    def floor(): return int(subprocess.check_output(os.environ["TOOLS"] + "/floor"))
"""


@pytest.fixture
def site(project):
    """The site-packages of an environment that the config names, and that sees our NumPy."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / "env"])
    (folder,) = project.folder.glob("env/lib/python*/site-packages")
    (folder / "numpy").symlink_to(f"{sysconfig.get_path('purelib')}/numpy")
    (folder / "numpy.libs").symlink_to(f"{sysconfig.get_path('purelib')}/numpy.libs")
    project.write(folder / "toy-1.dist-info/RECORD", "")
    project.write("adapter/toy_adapter.py", ADAPTER)
    project.write(
        "zoowatch.toml",
        """
        [compilers.toy]
        runner = "adapter/toy_adapter.py:Toy"
        python = "env/bin/python"
        env.TOOLS = "{config}/tools"
        """,
    )
    models.save(project.folder / "relu.onnx", lambda g: [g.op("Relu", g.input("x", [2, 8]))])
    return folder


def reinstalled_at_one_version(project, site, floor):
    project.write(site / "toy/__init__.py", FROM_A_MODULE)
    project.write(site / "kernels.py", f"FLOOR = {floor}")
    project.write(site / "kernels-1.dist-info/METADATA", "Name: kernels\nVersion: 1\n")
    project.write(site / "kernels-1.dist-info/RECORD", f"kernels.py,sha256=of{floor},9\n")


def added_by_a_path_file(project, site, floor):
    project.write(site / "toy/__init__.py", FROM_A_MODULE)
    project.write(site / "kernels.pth", str(project.folder / "src"))
    project.write("src/kernels.py", f"FLOOR = {floor}")


def editable_behind_a_finder(project, site, floor):
    source = project.write("src/kernels.py", f"FLOOR = {floor}")
    project.write(site / "toy/__init__.py", FROM_A_MODULE)
    project.write(site / "kernels.py", f"exec(open({str(source)!r}).read())")
    project.write(site / "kernels-1.dist-info/METADATA", "Name: kernels\nVersion: 1\n")
    project.write(site / "kernels-1.dist-info/RECORD", "kernels.py,sha256=finder,9\n")
    origin = {"url": source.parent.as_uri(), "dir_info": {"editable": True}}
    project.write(site / "kernels-1.dist-info/direct_url.json", json.dumps(origin))


def a_program_that_env_names(project, site, floor):
    project.write(site / "toy/__init__.py", FROM_A_PROGRAM)
    project.write("tools/floor", f"#!/bin/sh\necho {floor}").chmod(0o755)


@pytest.mark.parametrize(
    "install",
    [
        reinstalled_at_one_version,
        added_by_a_path_file,
        editable_behind_a_finder,
        a_program_that_env_names,
    ],
)
def test_a_change_beside_the_compiler_runs_the_job_again(project, site, install):
    def run():
        result = project.run("relu.onnx", "--build", "toy@installed")["relu"]
        return result["outcome"], result["cached"]

    install(project, site, 0)
    assert run() == ("pass", False)
    project.write("tools/compile.log", "What a job writes is no part of the build.")
    assert run() == ("pass", True)
    install(project, site, 10)
    assert run() == ("mismatch", False)
