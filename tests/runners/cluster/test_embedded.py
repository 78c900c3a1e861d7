from tests.support import models
from tests.support.network import LOOPBACK, addresses_in, traced


def test_a_run_touches_no_address_but_loopback(project):
    models.save(project.folder / "net.onnx", name="not yet seen by the reference")
    log = project.folder / "calls.log"
    assert project.run("net.onnx", program=traced(log))["net"]["outcome"] == "pass"
    addresses = addresses_in(log)
    assert addresses and addresses <= LOOPBACK
