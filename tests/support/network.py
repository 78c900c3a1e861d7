"""Watching which addresses a command touches."""

import re
import socket

from tests.support.project import ZOOWATCH, system_program

LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def traced(log):
    """The program that runs zoowatch under strace."""
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg,listen"
    return (
        system_program("strace"),
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        calls,
        "-o",
        log,
        ZOOWATCH,
    )


def addresses_in(log):
    return set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', log.read_text()))


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
