import subprocess
import sys

from tests.support.project import wait_until
from zoowatch.runners.host.memory import MemoryWatcher

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
# The parent is small, and its child holds 100 MiB until their input closes.
PARENT = """
import os, sys
if os.fork():
    os.wait()
else:
    held = b"x" * (100 << 20)
    print(flush=True)
    sys.stdin.read()
"""


def test_a_childs_memory_counts_once_and_an_ended_process_has_none():
    with subprocess.Popen([sys.executable, "-S", "-c", PARENT], **PIPES) as process:
        process.stdout.readline()
        assert 100 << 20 < MemoryWatcher().look(process.pid) < 130 << 20
    assert MemoryWatcher().look(process.pid) == 0


def test_a_child_that_starts_between_two_looks_counts():
    waiting = f"input()\n{PARENT}"
    with subprocess.Popen([sys.executable, "-S", "-c", waiting], bufsize=0, **PIPES) as process:
        watcher = MemoryWatcher()
        assert watcher.look(process.pid) < 30 << 20
        process.stdin.write(b"\n")
        process.stdout.readline()
        wait_until(lambda: watcher.look(process.pid) > 100 << 20)
