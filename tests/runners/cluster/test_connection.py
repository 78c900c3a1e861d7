import socket

import pytest

from zoowatch.runners.cluster.connection import remote_ray
from zoowatch.zoo.support.errors import Untestable, UserError


def test_an_address_at_which_nothing_answers_is_named_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(Untestable, match=f"Nothing answers at {address}"):
            remote_ray(address)


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "http://127.0.0.1", "head", "local"])
def test_an_address_in_another_form_is_refused(address):
    with pytest.raises(UserError, match="HOST:PORT"):
        remote_ray(address)
