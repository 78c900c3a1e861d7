"""TVM's own RPC server and tracker on loopback. The server is the script in the manual."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.network import free_port
from tests.support.project import ROOT, wait_until

HOST = "127.0.0.1"
_PAGE = (ROOT / "docs/reference/boards.md").read_text()
SERVER = re.search(r"```python\n(.*?)```", _PAGE, re.DOTALL)[1]
# Only a board has `board.act`. Each call does what the next word in the file `acts` says.
_ACTING = """
import os, signal, time
from pathlib import Path
import tvm

acts = Path("acts").absolute()
acts.touch()

# As TVM's C++ server, which is the one on most boards, it takes only a whole number of seconds.
import tvm.rpc.server
parse = tvm.rpc.server._parse_server_opt

def parse_strictly(options):
    assert all(option[9:].isdigit() for option in options if option.startswith("-timeout="))
    return parse(options)

tvm.rpc.server._parse_server_opt = parse_strictly

@tvm.register_global_func("board.act")
def act(x):
    now, *later = acts.read_text().split()
    acts.write_text(" ".join(later or [now]))
    if now == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if now == "power-off":
        os.killpg(0, signal.SIGKILL)
    if now == "raise":
        raise ValueError("no such kernel")
    if now == "hang":
        time.sleep(600)
    return x

@tvm.register_global_func("tvm.rpc.server.upload", override=True)
def upload(name, content):
    is_cut = acts.read_text() == "full" and name.endswith("-0.so")  # the job's own library
    path = tvm.get_global_func("tvm.rpc.server.workpath")(name)
    Path(path).write_bytes(content[:5000] if is_cut else content)
"""
_TRACKER = """
import sys
from tvm.rpc.tracker import PopenTrackerServerState
PopenTrackerServerState(sys.argv[1], int(sys.argv[2]), int(sys.argv[2]) + 1).thread.join()
"""


@contextlib.contextmanager
def _serving(code, folder, *arguments, python=sys.executable, env=None):
    port = free_port()
    log = folder / f"{port}.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            [python, "-c", code, HOST, str(port), *arguments],
            cwd=folder,
            env=os.environ | {"TVM_NUM_THREADS": "1"} | (env or {}),
            stderr=file,
            start_new_session=True,
        )
    try:
        wait_until(lambda: "bind to" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        process.address, process.log = f"{HOST}:{port}", log
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def board(folder, *tracker_and_key, python=None):
    """Gives its process, with its `address` and `log`. In another `python`, it cannot act."""
    if python:
        return _serving(SERVER, folder, *tracker_and_key, python=python)
    return _serving(_ACTING + SERVER, folder, *tracker_and_key)


@contextlib.contextmanager
def tracker(folder):
    from zoowatch.runners.builds.packages import uv

    with uv.environment_with(["tornado==6.6.2"], sys.executable) as lease:
        (packages,) = Path(lease.folder).glob("lib/*/site-packages")
        with _serving(_TRACKER, folder, env={"PYTHONPATH": str(packages)}) as process:
            yield process


def runs_on(board):
    """How many libraries it has loaded."""
    return board.log.read_text().count("load_module")
