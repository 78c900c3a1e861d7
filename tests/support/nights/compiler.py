"""A made-up compiler and its repository. They stand in for git, Ray and the probe, and no more."""

import hashlib
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import NamedTuple

from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt
from zoowatch.zoo.support.errors import Untestable, UserError

# In the order in which a job meets them: outcome, stage, pass, and the passes that ran before.
FAULTS = {
    "no target": ("skipped", "validate", None, {}),
    "import": ("error", "import", None, {}),
    "fold": ("error", "transform", "Fold", {}),
    "fuse": ("error", "transform", "Fuse", {"Fold": 1}),
    "abort": ("crash", "codegen", None, {"Fold": 1, "Fuse": 1}),
    "driver error": ("error", "run", None, {"Fold": 1, "Fuse": 1}),
    "driver crash": ("crash", "run", None, {"Fold": 1, "Fuse": 1}),
    "wrong": ("mismatch", "compare", None, {"Fold": 1, "Fuse": 1}),
    "unstable": ("mismatch", "compare", None, {"Fold": 1, "Fuse": 1}),  # or a crash, in turns
    "flaky": ("crash", "run", None, {"Fold": 1, "Fuse": 1}),  # or a pass, in turns
}
EARLY = ["no target", "import", "fold", "fuse"]
OF_THE_MACHINE = ["driver error", "driver crash"]  # A commit has one only as a driver's twin.
# By the operator that a model consists of, the faults that can hit it.
OPERATORS = {
    "Relu": [*EARLY, "abort", *OF_THE_MACHINE, "wrong"],
    "Abs": [*EARLY, "abort", *OF_THE_MACHINE, "wrong"],
    "Neg": [*EARLY, "unstable"],
    "Exp": [*EARLY, "flaky"],
    "Identity": [],
}
UNBUILDABLE = ("", "unbuildable")
PIPELINES = ("default", "composite")
TARGETS = ("llvm", "c")


class Site(NamedTuple):
    """What decides which faults a job meets."""

    operator: str
    pipeline: str
    target: str

    def is_within(self, reach):
        """A reach is an operator, and perhaps one pipeline or target: "Relu", "Relu/c"."""
        return set(reach.split("/")) <= set(self)


def sites_of(operator):
    return [Site(operator, pipeline, target) for pipeline in PIPELINES for target in TARGETS]


def hits(faults, site, name):
    return any(fault == name and site.is_within(reach) for _, reach, fault in faults)


def planted(commit, site, name):
    """The faults called `name` that a job meets on `commit`."""
    return {fault for fault in commit.faults if hits([fault], site, name)}


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list
    pr: int
    adds: frozenset  # faults, each as a number, a reach and a name
    removes: frozenset
    ancestors: frozenset  # itself too
    faults: frozenset
    author = "Acme"

    @property
    def subject(self):
        return f"Change (#{self.pr})"

    def has(self, site, name):
        return hits(self.faults, site, name)

    def on(self, driver):
        """This commit as it behaves on a machine whose `driver` has those faults."""
        return replace(self, faults=self.faults | driver)

    @property
    def is_unbuildable(self):
        return any(fault[1:] == UNBUILDABLE for fault in self.faults)


class Repository:
    """The methods of the real one that the commands use, on a clone that can lose commits."""

    is_local = False

    def __init__(self):
        self.commits, self.branches, self.shallow = {}, {}, None

    def add(self, parents, adds=(), removes=(), pr=None):
        name = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        ancestors = frozenset({name}).union(*(self.commits[p].ancestors for p in parents))
        earlier = [self.commits[each] for each in ancestors - {name}]
        faults = frozenset(adds).union(*(each.adds for each in earlier))
        faults = faults.difference(removes, *(each.removes for each in earlier))
        changes = frozenset(adds), frozenset(removes)
        pr = pr or len(self.commits) + 1
        self.commits[name] = Commit(name, parents, pr, *changes, ancestors, faults)
        return name

    def clone(self, depth=None, keeps_lost=True):
        """Afterwards only some commits can be found."""
        self.shallow = None if depth is None else set()
        reachable = set().union(*(self.commits[tip].ancestors for tip in self.branches.values()))
        self._there = self.commits.keys() if keeps_lost else reachable
        if depth:
            self._there, edge = set(), {self.branches["main"]}
            for _ in range(depth):
                self._there |= edge
                edge = {parent for each in edge for parent in self.commits[each].parents}
            self.shallow = {c for c in self._there if set(self.commits[c].parents) - self._there}

    def find(self, revision):
        found = self.branches.get(revision, revision)
        return found if found in self._there else None

    def resolve(self, revision):
        ends = list(map(self.find, revision.split("...")))
        found = ends[0] if len(ends) == 1 else all(ends) and self.merge_base(*ends)
        if not found:
            raise UserError(f"There is no commit {revision}.")
        return found

    def commit(self, name):
        assert name in self._there, "a commit that the clone lacks was read"
        whole = self.commits[name]
        is_cut = name in (self.shallow or ())
        return SimpleNamespace(
            id=name, parents=[] if is_cut else whole.parents, pr=whole.pr,
            subject=whole.subject, author=whole.author,
        )  # fmt: skip

    def parents(self, name):
        return self.commit(name).parents

    def _reach(self, name):
        if self.shallow is None:
            return self.commits[name].ancestors
        return {name}.union(*map(self._reach, self.parents(name)))

    def depth(self, name):
        return len(self._reach(name))

    def merge_base(self, one, other):
        if not (self.find(one) and self.find(other)):
            return None
        shared = self._reach(one) & self._reach(other)
        return next((each for each in reversed(self.commits) if each in shared), None)

    def is_ancestor(self, older, newer):
        return older in self._reach(newer)

    def between(self, good, bad):
        missing = self._reach(bad) - self._reach(good)
        return [each for each in self.commits if each in missing]

    def path(self, good, bad):
        path, shared = [bad], self._reach(good)
        while path[-1] not in shared and self.parents(path[-1]):
            path.append(self.parents(path[-1])[0])
        return path[::-1]

    def patch(self, old, new):
        """Each fault is one line, which a rebase or a squash keeps."""
        before, after = self.commits[old].faults, self.commits[new].faults
        edits = [(fault, fault in after) for fault in before ^ after]
        return [zlib.crc32(repr(edit).encode()) for edit in edits], None

    def files(self, commit):
        return []

    def summaries(self, commits):
        return {}

    def is_cut_between(self, good, bad):
        return bool(self.shallow) and not all(map(self.parents, self.between(good, bad)))

    def first_parents(self, commits):
        found = {}
        for name in filter(self.find, commits):
            while name and name not in found:
                found[name] = next(iter(self.parents(name)), None)
                name = found[name]
        return found


class MadeUpCommits(Commits):
    def __init__(self, compiler, repository):
        self.compiler, self.repository = compiler, repository
        self.packages = SimpleNamespace()  # A gate tells it of its base.

    def has_build(self, commit):
        return False

    def link(self, commit):
        return None

    def resolve(self, commit):
        about, depth = self.repository.commit(commit), self.repository.depth(commit)
        build = Build(
            commit, self.label(commit), "acme", "git", commit=commit, parents=about.parents,
            depth=depth, pr=about.pr, subject=about.subject, author=about.author,
        )  # fmt: skip
        resolved = ResolvedBuild(build, self.compiler)
        is_broken = self.repository.commits[commit].is_unbuildable
        return resolved.broken(Untestable("It does not build.")) if is_broken else resolved


def first_fault(commit, site):
    return next((name for name in OPERATORS[site.operator] if commit.has(site, name)), None)


class Machines:
    """Runs jobs as the cluster would. The jobs within a reach in `lost` get no result."""

    def __init__(self, repository):
        self.repository, self.lost, self._tries = repository, set(), Counter()
        self.problem = None  # that keeps every job from running
        self.driver = frozenset()  # faults as a commit has them, which hit every commit
        self.last_driver = {}  # by commit, model's text and site: of the job's last attempt

    def execute(self, jobs):
        for job in jobs:
            if problem := self.problem or job.build.problem or job.model.problem:
                yield [Attempt(job.key, Outcome.UNTESTED, message=problem)]
                continue
            text = job.model.path.read_text()
            operator = text.split()[0]
            site = Site(operator, job.pipeline.name, job.target)
            if operator not in OPERATORS:
                stages = [{"name": "validate", "wall_ms": 1.0, "cpu_ms": 1.0}]
                unread = Attempt(job.key, Outcome.INVALID, "validate", message="LFS", stages=stages)
                unread.unreadable = True
                yield [unread]
            elif not self.has_lost(site):
                first = self._attempt(job, site)
                yield [first, self._attempt(job, site)] if first.outcome == "crash" else [first]
                self.last_driver[job.build.commit, text, site] = self.driver

    def has_run(self, commit, text, site):
        return (commit, text, site) in self.last_driver

    def has_lost(self, site):
        return any(map(site.is_within, self.lost))

    def _attempt(self, job, site):
        name = first_fault(self.repository.commits[job.build.commit].on(self.driver), site)
        self._tries[job.key] += 1
        is_odd = self._tries[job.key] % 2
        if name is None or (name == "flaky" and not is_odd):
            return Attempt(job.key, Outcome.PASS)
        outcome, stage, pass_name, before = FAULTS[
            "abort" if name == "unstable" and is_odd else name
        ]
        message = f"wrong values: {name}" if outcome == "mismatch" else name
        attempt = Attempt(job.key, Outcome(outcome), stage, pass_name, message)
        attempt.passes_before = before
        attempt.wrong = "values" if outcome == "mismatch" else None
        return attempt
