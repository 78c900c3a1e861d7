"""Run by path beside an embedded Ray: when its input closes, ends that Ray and removes its folder.

After a kill -9 of the driver, Ray's agents would otherwise stay for a minute, and its folder for
good.
"""

import contextlib
import os
import shutil
import signal
import stat
import sys
import time
from pathlib import Path


def processes_logging_to(folder: Path) -> set[int]:
    """Ray's processes change their titles and parents, but all write logs in its folder."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It ended, or is another user's.
            for descriptor in (process / "fd").iterdir():
                with contextlib.suppress(OSError):
                    writes = descriptor.lstat().st_mode & stat.S_IWUSR
                    if writes and descriptor.readlink().is_relative_to(folder):
                        found.add(int(process.name))
    return found


def main(folder: Path) -> None:
    driver = os.getppid()  # It has a log there too.
    sys.stdin.buffer.read()
    for _ in range(50):  # One may be starting another just now.
        if not (left := processes_logging_to(folder) - {driver}):
            break
        for pid in left:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
