"""Refuses to start what a test of logic must not need.

During such a test this folder is on PYTHONPATH, so the commands that it starts load this file too.
"""

import os
import sys
from pathlib import Path

LOG = "ZOOWATCH_TEST_REFUSED"  # Names a file, and is set only during a test of logic.
# The need that a word of a command line shows.
TELLTALES = {
    "server.fork_server": "probe",
    "ray_keeper.py": "ray",
    "gcs_server": "ray",
    "uv": "index",
    "run-driver": "browser",
}


def refuse_in_logic(need):
    if LOG in os.environ:
        with Path(os.environ[LOG]).open("a") as log:
            print(need, file=log)
        raise RuntimeError(f"A test of logic cannot have this: {need}")


def _audit(event, details):
    if event == "subprocess.Popen":
        _, command, _, _ = details
        for word in command:
            if need := TELLTALES.get(Path(os.fsdecode(word)).name):
                refuse_in_logic(need)


sys.addaudithook(_audit)
