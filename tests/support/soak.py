"""Kills drivers, workers, probes and jobs of a real run at seeded moments, and fills its disk once.

Then it does the same during references and conversions, one of each for every eight kills.

`python -m tests.support.soak KILLS [SEED]`. The disk is a tmpfs in a mount namespace of its own.
"""

import contextlib
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from functools import partial
from pathlib import Path

import psutil

from tests.support import models
from tests.support.project import Project, own_mounts, wait_until

VICTIMS = ("driver", "worker", "probe", "job")
JOBS_FOR_EACH_KILL = 12
RUN = ["run", "models", "--build", "onnxruntime@installed", "--store", "disk/results.duckdb"]
CONVERTED = ["run", "dense", "--build", "tvm@installed", "--store", "disk/converted.duckdb"]
# The reference and the converter each call it. It writes its pid into that step's file in the
# folder `slow`, and waits for as long as the file exists.
STEPS = ("write_expected", "convert_model")
BUILDER = """
    import os, time, traceback, keras

    def make():  # {mark}
        for frame in traceback.extract_stack():
            file = os.path.join({slow!r}, frame.name)
            try:
                os.write(os.open(file, os.O_WRONLY | os.O_APPEND), b"%d " % os.getpid())
            except FileNotFoundError:
                continue
            while os.path.exists(file):
                time.sleep(0.05)
        return keras.Sequential([keras.Input((4,), batch_size=1), keras.layers.Dense(3)])
"""


class Soak:
    def __init__(self, folder, seed):
        self.project, self.chance = Project(folder), random.Random(seed)
        self.project.light_ray = "PYTEST_CURRENT_TEST" in os.environ  # `make soak` keeps it whole.
        self.disk = folder / "disk"
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "soak", self.disk], check=True)
        self.driver, self.finished, self.models = None, set(), 0
        self.log = (folder / "drivers.log").open("a")

    def add_models(self, count):
        for number in range(self.models, self.models + count):
            models.save(self.project.folder / f"models/{number}.onnx", name=f"soak{number}")
        self.models += count

    def note_finished(self):
        """Finished means spooled. Returns how many were new to us."""
        known = len(self.finished)
        for file in self.disk.glob("*.spool/*.record"):
            with contextlib.suppress(FileNotFoundError):
                attempts = json.loads(file.read_bytes().partition(b"\n")[0])[1].get("attempts", [])
                self.finished |= {each["id"] for each in attempts}
        return len(self.finished) - known

    def await_work(self):
        """Until a driver has just finished a job. One that has ended gets more to do."""
        self.note_finished()
        deadline = time.monotonic() + 120
        while not self.note_finished() or not self.driver or self.driver.poll() is not None:
            assert time.monotonic() < deadline, "the run is stuck"
            if self.driver is None or self.driver.poll() is not None:
                assert self.driver is None or self.driver.returncode in (0, 3, -9), (
                    "see drivers.log"
                )
                if self.driver and self.driver.returncode >= 0:
                    self.add_models(4 * JOBS_FOR_EACH_KILL)
                self.driver = self.project.start(*RUN, stdout=self.log, stderr=self.log)
            time.sleep(0.005)

    def find(self, kind):
        driver = psutil.Process(self.driver.pid)
        found = [driver]
        for level in VICTIMS[1 : VICTIMS.index(kind) + 1]:
            found = [c for each in found for c in each.children(recursive=level == "worker")]
            found = [each for each in found if level != "worker" or each.name().startswith("ray::")]
        return found

    def kill(self, kind):
        while True:
            self.await_work()
            time.sleep(self.chance.random() / 20)
            with contextlib.suppress(psutil.Error, IndexError):
                victim = self.chance.choice(self.find(kind))
                if victim.status() != psutil.STATUS_ZOMBIE:
                    victim.kill()
                    break
        if kind == "driver":
            self.driver.wait()
            wait_until(lambda: not self.project.processes(), 30)

    def kill_while_preparing(self, kinds):
        """One in the reference of a new Keras model, and one in its conversion."""
        slow = self.project.folder / "slow"
        files = [self.project.write(f"slow/{step}", "") for step in STEPS]
        self.project.write("nets/nets.py", BUILDER.format(mark=uuid.uuid4(), slow=str(slow)))
        self.project.write("zoowatch.toml", 'models.dense.builder = "nets/nets.py:make"')
        start = partial(self.project.start, *CONVERTED, stdout=self.log, stderr=self.log)
        self.driver = start()
        for file, kind in zip(files, kinds, strict=True):
            fork = wait_until(partial(self.fork_waiting_on, file), 300)
            [fork, *fork.parents()[:2], self.driver][VICTIMS[::-1].index(kind)].kill()
            wait_until(partial(has_ended, fork), 30)
            file.unlink()
            if kind == "driver":
                self.driver.wait()
                self.driver = start()
        assert self.driver.wait(600) == 0, "a kill cost the verdict"
        (result,) = self.project.json(*CONVERTED)["results"]
        assert (result["outcome"], result["cached"]) == ("pass", True), result

    def fork_waiting_on(self, file):
        assert self.driver.poll() is None, "see drivers.log"
        pids = file.read_text().split()
        return pids and psutil.Process(int(pids[0]))

    def fill_disk(self):
        self.add_models(8 * JOBS_FOR_EACH_KILL)
        self.kill("driver")  # So that the next has all of those ahead of it.
        self.await_work()
        with (self.disk / "filler").open("wb", buffering=0) as filler:
            while self.driver.poll() is None:  # Also what it frees meanwhile.
                with contextlib.suppress(OSError):
                    while filler.write(bytes(1 << 20)):
                        pass
                time.sleep(0.005)
        said = Path(self.log.name).read_text()[-1000:]
        assert self.driver.returncode in (2, 3) and "No space left" in said, said
        self.note_finished()
        (self.disk / "filler").unlink()
        self.driver = None

    def check(self):
        if self.driver:
            self.driver.wait(600)
        results = self.project.json(*RUN)["results"]
        assert Counter(each["outcome"] for each in results) == {"pass": self.models}
        query = """
            SELECT number, id, outcome, count(seq) AS passes
            FROM raw.attempts LEFT JOIN raw.pass_runs ON attempt = number GROUP BY ALL
        """
        attempts = self.project.json("sql", query, *RUN[-2:])
        ids = [each["id"] for each in attempts]
        firm = [each for each in attempts if each["outcome"] != "untested"]
        assert self.finished <= set(ids), "a finished result was lost"
        assert len(ids) == len(set(ids)) and len(firm) == self.models, "a result was doubled"
        assert len({each["passes"] for each in firm}) == 1, "pass runs were lost or doubled"
        wait_until(lambda: not self.project.processes(), 30)
        assert "Traceback" not in Path(self.log.name).read_text()
        assert not list(self.disk.glob("*.spool/*.unreadable"))


def has_ended(process):
    with contextlib.suppress(psutil.Error):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def main(kills, seed=0):
    with tempfile.TemporaryDirectory() as scratch:
        soak = Soak(Path(scratch), seed)
        victims = [VICTIMS[number % len(VICTIMS)] for number in range(kills)]
        soak.chance.shuffle(victims)
        try:
            soak.add_models(kills * JOBS_FOR_EACH_KILL)
            for number, kind in enumerate(victims):
                if number == kills // 2:
                    soak.fill_disk()
                soak.kill(kind)
            soak.check()
            # Each kind of victim in each of the two, beginning with the cheapest.
            kinds = itertools.cycle(VICTIMS[::-1] + VICTIMS)
            for _ in range(max(kills // 8, 1)):
                soak.kill_while_preparing([next(kinds), next(kinds)])
        except BaseException:
            print(Path(soak.log.name).read_text()[-4000:], file=sys.stderr)
            raise
        finally:
            if soak.driver:
                soak.driver.kill()
            subprocess.run(["umount", "--lazy", soak.disk], check=True)
    print(f"{kills} kills and a full disk: {soak.models} jobs, none lost or doubled")


if __name__ == "__main__":
    if os.environ.get("SOAK_IS_INSIDE"):
        main(*map(int, sys.argv[1:]))
    else:
        inside = [*own_mounts(), *sys.orig_argv]
        os.execve(inside[0], inside, os.environ | {"SOAK_IS_INSIDE": "1"})
