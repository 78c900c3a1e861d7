import os
from unittest import mock

from runners.cluster.connection import _QUIET
from runners.host.supervisor import scrubbed_environment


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
