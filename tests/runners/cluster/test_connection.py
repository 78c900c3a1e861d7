import os
import signal
import socket
import sys

import pytest

from zoowatch.runners.cluster.connection import connected, remote_ray
from zoowatch.runners.host.environment import restored_environment
from zoowatch.zoo.support.errors import Untestable, UserError


def test_an_address_at_which_nothing_answers_is_named_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(Untestable, match=f"Nothing answers at {address}"), remote_ray(address):
            pass


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "http://127.0.0.1", "head", "local"])
def test_an_address_in_another_form_is_refused(address):
    with pytest.raises(UserError, match="HOST:PORT"), remote_ray(address):
        pass


def test_a_sigterm_while_ray_starts_reaches_our_handler_and_not_only_rays(monkeypatch):
    def init(*_, **__):
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(number))  # as Ray's does
        signal.raise_signal(signal.SIGTERM)

    def interrupt(*_):
        raise KeyboardInterrupt

    inherited = signal.signal(signal.SIGTERM, interrupt)
    try:
        with restored_environment():
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
            monkeypatch.setattr("ray.init", init)
            with pytest.raises(KeyboardInterrupt), connected("local"):
                pass
        assert signal.getsignal(signal.SIGTERM) is interrupt
    finally:
        signal.signal(signal.SIGTERM, inherited)
