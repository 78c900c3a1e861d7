import os

import pytest

from tests.support import models
from tests.support.network import LOOPBACK, addresses_in, traced
from zoowatch.runners.cluster import lean_ray
from zoowatch.runners.cluster.connection import connected
from zoowatch.runners.host.environment import restored_environment
from zoowatch.zoo.support.errors import UserError


def test_a_run_touches_no_address_but_loopback(project):
    models.save(project.folder / "net.onnx", name="not yet seen by the reference")
    log = project.folder / "calls.log"
    assert project.run("net.onnx", program=traced(log))["net"]["outcome"] == "pass"
    addresses = addresses_in(log)
    assert addresses and addresses <= LOOPBACK


@pytest.fixture
def never_started(monkeypatch):
    with restored_environment():
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
        yield


@pytest.mark.parametrize(
    ("target", "value", "missing"),
    [
        ("ray._private.services.start_ray_process", lambda kind, command: None, "process_type"),
        ("ray._private.node.Node.kill_all_processes", lambda self: None, "allow_graceful"),
        ("ray._private.services.RAYLET_EXECUTABLE", "/bin/sh", "--dashboard_agent_command"),
        ("ray.util.serialization_addons.apply", None, "apply"),
    ],
)
def test_if_one_private_part_has_changed_none_is_replaced(
    never_started, monkeypatch, caplog, target, value, missing
):
    from ray._private.node import Node

    monkeypatch.setattr(target, value)
    usual = Node.start_monitor
    with lean_ray.without_helpers():
        assert Node.start_monitor is usual and missing in caplog.text


def refuses(cause):
    with pytest.raises(UserError, match=f"off the network: .*{cause}"), connected("local"):
        pass


def test_a_ray_that_would_leave_loopback_is_refused(never_started, monkeypatch):
    monkeypatch.setattr("ray.util.get_node_ip_address", lambda: "192.0.2.1")
    refuses("more than loopback")


def test_a_ray_whose_settings_came_too_late_is_refused(never_started, monkeypatch):
    monkeypatch.delattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER")
    monkeypatch.setattr(lean_ray, "_imported_with", {})
    refuses("imported it before")


def test_a_plain_start_that_would_ask_the_clouds_is_refused(never_started, monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    monkeypatch.setattr(lean_ray, "BOOTSTRAP_FILE", "a file that Ray does not know")
    refuses("clouds")
