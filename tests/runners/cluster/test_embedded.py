import os

import pytest

from tests.support import models
from tests.support.network import LOOPBACK, addresses_in, traced
from zoowatch.runners.cluster.connection import connected
from zoowatch.runners.host.environment import restored_environment
from zoowatch.zoo.support.errors import UserError

pytestmark = pytest.mark.two_jobs


@pytest.mark.probe
@pytest.mark.ray
@pytest.mark.system
def test_a_run_touches_no_address_but_loopback_and_imports_no_file_of_the_users(project):
    for module in ("zoowatch", "zoowatch_probe", "platformdirs", "inotify_simple"):
        project.write(f"{module}.py", "raise SystemExit('A file of the user was imported.')")
    models.save(project.folder / "net.onnx", name="not yet seen by the reference")
    log = project.folder / "calls.log"
    assert project.run("net.onnx", program=traced(log))["net"]["outcome"] == "pass"
    addresses = addresses_in(log)
    assert addresses and addresses <= LOOPBACK


def test_a_ray_that_would_leave_loopback_is_refused(monkeypatch):
    with restored_environment():
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
        monkeypatch.setattr("ray.util.get_node_ip_address", lambda: "192.0.2.1")
        refusal = pytest.raises(UserError, match=r"off the network: .*more than loopback")
        with refusal, connected("local"):
            pass
