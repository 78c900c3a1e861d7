"""How much of a library is resident is the page cache's doing, and must not count in a timing."""

import pytest

from tests.support.direct_jobs import DirectJobs
from tests.support.project import ROOT
from zoowatch.runners.latency.paired_timing import TimedJob, _round
from zoowatch.runners.sweep.job_requests import job_request
from zoowatch.zoo.config import CompilerSettings, Config
from zoowatch.zoo.records.timings import MEMORY
from zoowatch_probe.protocol import Variation

pytestmark = pytest.mark.probe

# Its library has 96 MiB. A build reads some of it, and allocates some memory.
ADAPTER = """
import mmap, os, resource

class Mapping(Tiny):
    module = "numpy"

    @classmethod
    def preload(cls):
        with open(os.environ["LIBRARY"], "rb") as file:
            cls.library = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
        cls.read_library()

    @classmethod
    def read_library(cls):
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        cls.library.find(b"x", 0, int(os.environ["READ"]) << 20)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults

    def compile(self, module, runnable):
        if self.trace.shares_a_core:
            # Even the largest pages would take 48.
            assert self.read_library() < 40, "The job pays for mapping its library."
        self.held = b"x" * (int(os.environ["HELD"]) << 20)
        return super().compile(module, runnable)
"""


def test_a_timed_job_pays_for_what_it_allocates_and_not_for_its_librarys_pages(tmp_path):
    adapter = tmp_path / "mapping.py"
    adapter.write_text((ROOT / "tests/support/tiny_adapter.py").read_text() + ADAPTER)
    library = tmp_path / "library"
    library.write_bytes(bytes(96 << 20))
    compilers = {}
    for name, read, held in [("plain", 0, 0), ("resident", 96, 0), ("hungry", 0, 64)]:
        env = {"LIBRARY": str(library), "READ": str(read), "HELD": str(held)}
        compilers[name] = CompilerSettings(runner=f"{adapter}:Mapping", env=env)

    with DirectJobs(tmp_path, Config(compilers=compilers)) as jobs:

        def relu(g):
            return [g.op("Relu", g.input("x", [2]))]

        model = jobs.model(relu)

        def growth(name):
            specs = ["plain@installed", f"{name}@installed"]
            requests = [
                job_request(jobs.job(model, spec), jobs.resolve(spec), Variation())
                for spec in specs
            ]
            timed = TimedJob(tuple(requests), rounds=1, runs=False, first=0)
            old, new = _round([jobs._probe(spec) for spec in specs], timed, first=0)
            return new.values[MEMORY] - old.values[MEMORY], new.loaded - old.loaded

        assert growth("resident") == pytest.approx((0, 0), abs=8)
        assert growth("hungry") == pytest.approx((64, 0), abs=8)
