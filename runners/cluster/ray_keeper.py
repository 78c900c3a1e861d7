"""Ends an embedded Ray and removes its folder, once its own input closes. It is run by path.

After a kill -9 of the driver, Ray's agents would otherwise stay for a minute, and its folder for
good.
"""

import contextlib
import os
import shutil
import sys
import time
from pathlib import Path

import psutil


def processes_writing_in(folder: Path) -> list[psutil.Process]:
    """Find Ray's processes: they change their titles and parents, but all log to `folder`."""
    writers = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):  # It ended, or is another user's.
            written = [Path(file.path) for file in process.open_files() if file.mode != "r"]
            if any(path.is_relative_to(folder) for path in written):
                writers.append(process)
    return writers


def main(folder: Path) -> None:
    driver = os.getppid()  # It has a log there too.
    sys.stdin.buffer.read()
    for _ in range(50):  # One may be starting another just now.
        survivors = [process for process in processes_writing_in(folder) if process.pid != driver]
        if not survivors:
            break
        for process in survivors:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
