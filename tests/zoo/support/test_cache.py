import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from zoowatch.zoo.support import hashing
from zoowatch.zoo.support.cache import make_once


def test_a_folder_is_filled_once_however_many_ask(tmp_path):
    calls = []

    def fill(folder):
        calls.append(folder)
        time.sleep(0.1)
        (folder / "file").write_text("whole")

    with ThreadPoolExecutor(6) as pool:
        seen = pool.map(lambda _: (make_once(tmp_path / "a", fill) / "file").read_text(), range(6))
    assert list(seen) == ["whole"] * 6 and len(calls) == 1


def test_an_interrupted_fill_starts_again_from_nothing(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_once(tmp_path / "a", interrupted)
    assert not (make_once(tmp_path / "a", lambda folder: None) / "half").exists()


def test_a_remembered_digest_notices_an_edit_that_keeps_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "_SETTLED_NS", -(10**9))
    path = tmp_path / "large"
    path.write_bytes(b"a" * (2 << 20))
    before, stat = hashing.file_digest(path), path.stat()
    time.sleep(0.02)
    path.write_bytes(b"b" * (2 << 20))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert hashing.file_digest(path) != before
