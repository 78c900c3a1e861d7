import os
from unittest import mock

import pytest

from zoowatch.runners.builds.sources import BuildSource, ReleaseSource
from zoowatch.runners.cluster.connection import _QUIET
from zoowatch.runners.compilers.lookup import find_compiler
from zoowatch.runners.host.supervisor import scrubbed_environment
from zoowatch.zoo.config import Config
from zoowatch.zoo.support.errors import UserError


def test_a_job_keeps_the_variable_that_ray_sets_for_each_make_of_gpu(monkeypatch):
    with mock.patch.dict(os.environ, _QUIET):
        from ray._private.accelerators import get_all_accelerator_managers

    managers = [m for m in get_all_accelerator_managers() if m.get_resource_name() == "GPU"]
    makes = [m for m in managers if m.__name__.startswith(("Nvidia", "AMD", "Intel"))]
    names = {each.get_visible_accelerator_ids_env_var() for each in makes}
    for name in [*names, "LD_LIBRARY_PATH"]:
        monkeypatch.setenv(name, "1")
    kept = scrubbed_environment({})
    assert len(names) == 3 and names <= kept.keys() and "LD_LIBRARY_PATH" not in kept


def compiler_with(**env):
    return find_compiler("tvm", Config.model_validate({"compilers": {"tvm": {"env": env}}}))


@pytest.mark.index
@pytest.mark.parametrize(
    ("written", "on_node", "given"),
    [
        ("/cudnn", "/driver", "/cudnn"),
        ("/cudnn:{node}", "/driver:/more", "/cudnn:/driver:/more"),
        ("/cudnn:{node}", "", "/cudnn"),
        ("{node}", "", None),
    ],
)
def test_a_job_gets_the_library_path_of_the_config(monkeypatch, written, on_node, given):
    compiler = compiler_with(LD_LIBRARY_PATH=written)
    monkeypatch.setenv("LD_LIBRARY_PATH", on_node)  # Only now, as on another machine.
    for source in (BuildSource(compiler), ReleaseSource(compiler, [])):
        assert scrubbed_environment(source.realize().env).get("LD_LIBRARY_PATH") == given
    assert compiler.written_env == {"LD_LIBRARY_PATH": written}


def test_the_nodes_python_path_is_refused():
    with pytest.raises(UserError, match="Name its folders"):
        compiler_with(PYTHONPATH="passes:{node}")
