import gc
import time
from concurrent.futures import ThreadPoolExecutor

from zoowatch.zoo.records.manifests import own_manifest


def test_builds_read_their_adapter_at_the_same_time(tmp_path):
    source = "class Acme:\n    module = 'acme'\n" + "x = [1, [2, [3]]]\n" * 300
    (tmp_path / "acme.py").write_text(source)

    def read(depth):
        return read(depth - 1) if depth else own_manifest("acme.py:Acme", tmp_path).module

    def let_another_thread_run(phase, info):
        time.sleep(0.0005)

    thresholds = gc.get_threshold()
    gc.set_threshold(700)  # Python's own. At the suite's, no collection falls inside a parse.
    gc.callbacks.append(let_another_thread_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(read, range(8))) == ["acme"] * 8
    finally:
        gc.callbacks.remove(let_another_thread_run)
        gc.set_threshold(*thresholds)
