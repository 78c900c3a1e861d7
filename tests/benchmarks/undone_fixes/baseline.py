"""What each job runs when it is imported and lowered on the release. The work folder keeps it."""

import pickle
from collections import defaultdict
from dataclasses import replace
from functools import cache

from zoowatch.runners.host.processes import PROBE
from zoowatch.runners.sweep.lowering import functions_of, lower_jobs
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.support.hashing import digest, tree_digest


def name_of(job):
    return f"{job.model.name} on {job.target}"


class Baseline:
    def __init__(self, workspace, jobs, build, folder):
        """Lowers those of `jobs` on `build` that `folder` does not know yet."""
        self._shared = cache(lambda part: part)  # Most jobs run the same parts of most files.
        # Another adapter may give other IR, which would look like the lack of a fix.
        adapter = tree_digest(PROBE.parent / "adapters/tvm", (".py",))
        path = folder / f"lowered-{digest(build.build.id, adapter)}.pickle"
        known = pickle.loads(path.read_bytes()) if path.exists() else {}
        self.untested = []

        def note(job, lowered):
            if lowered.outcome == Outcome.UNTESTED:
                self.untested.append(f"{name_of(job)}: {lowered.message}")
                return
            arcs = {}
            for file, steps in lowered.arcs.items():
                arcs[file] = self._shared(
                    tuple(self._shared(tuple(step)) for step in sorted(steps))
                )
            known[job.identity] = replace(lowered, arcs=arcs)

        if unknown := [job for job in jobs if job.identity not in known]:
            try:
                lower_jobs(workspace.tasks, workspace.reporter, unknown, build, note)
            finally:
                path.with_suffix(".part").write_bytes(pickle.dumps(known))
                path.with_suffix(".part").replace(path)

        self.jobs = {name_of(job): job for job in jobs if job.identity in known}
        self.lowered = {name: known[job.identity] for name, job in self.jobs.items()}
        self.lines = {}
        arcs = defaultdict(set)
        for name, lowered in self.lowered.items():
            self.lines[name] = {file: self._shared(run) for file, run in lowered.lines.items()}
            for file, steps in lowered.arcs.items():
                arcs[file].update(steps)
        self.functions = functions_of(workspace.tasks, build, arcs)
        self.measured_files = {function["file"] for function in self.functions}
