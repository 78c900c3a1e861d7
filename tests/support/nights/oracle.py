"""What must hold of the verdicts, from the planted faults alone. It uses none of our analysis.

A job is known by its site and by its model's number, which a new name or limit leaves alone.
"""

from collections import defaultdict
from typing import NamedTuple

from tests.support.nights.compiler import FAULTS, OPERATORS, Site, first_fault, hits


class Job(NamedTuple):
    number: int  # of its model
    site: Site


def sight(commit, site):
    """By fault, whether a job shows it there. Those behind its first fault cannot be seen."""
    first, names = first_fault(commit, site), OPERATORS[site.operator]
    visible = names[: names.index(first) + 1] if first else names
    return {name: name == first for name in visible}


def is_worse(old, new, site):
    first = first_fault(new, site)
    return first is not None and sight(old, site).get(first) is False


def may_be_called_worse(old, new, site):
    """A wrong answer or a crash counts even where it has only come into view."""
    first = first_fault(new, site)
    is_uncovered = first in ("abort", "wrong", "unstable") and first not in sight(old, site)
    return is_worse(old, new, site) or is_uncovered


def fault_in(entry, site):
    """Which planted fault a report's entry is about, for one of its jobs."""
    if entry["kind"] == "mismatch" or "unstable" in entry["message"]:
        return "unstable" if "unstable" in OPERATORS[site.operator] else "wrong"
    return next(name for name in FAULTS if entry["message"].endswith(name))


def jobs_in(entry, models, only_news=False):
    """The entry's jobs whose models are among `models`, which go by name."""
    jobs = []
    for job in entry["jobs"]:
        if job["model"] in models and (job["news"] or not only_news):
            model = models[job["model"]]
            jobs.append(Job(model.number, Site(model.operator, job["pipeline"], job["target"])))
    return jobs


class Oracle:
    def __init__(self, repository):
        self.commits = repository.commits
        self.last_reported = defaultdict(dict)  # by job and fault: whether it was there
        self.open = set()  # jobs and faults that were announced, and their fixes not yet
        self.names = {}
        self.counts = defaultdict(int)

    def check_round(self, head, models, tested, status, report):
        """`models` are the zoo's by name; `tested` are the jobs that could be run on the head."""
        assert status in (0, 1, 3) and (status == 1) == bool(report["regressions"]), status
        assert report["verdict"] == {0: "clean", 1: "regressions", 3: "none"}[status]
        self.counts[f"rounds that exit {status}"] += 1
        self.names |= models
        for entry in report["fixes"]:
            self._check_fix(entry, models)
        for entry in report["regressions"]:
            self._check_regression(entry, models)
        ids = [entry["id"] for entry in report["regressions"] + report["still_open"]]
        assert len(set(ids)) == len(ids), f"two regressions have one id: {ids}"
        edited = {model.number for model in models.values() if model.edits}
        for job in tested:
            for fault, is_there in sight(head, job.site).items():
                was_there = self.last_reported[job].get(fault)
                is_announced = (job, fault) in self.open
                assert is_announced or not (is_there and was_there is False), (
                    f"{job} is worse than last reported ({fault}), and it exits {status}"
                )
                if is_announced and not is_there:  # The edit may have mended it, and no commit.
                    assert job.number in edited, f"the fix of {job} is not told ({fault})"
                    self.open.remove((job, fault))
                self.last_reported[job][fault] = is_there
        whole_zoo = sum(len(model.jobs) for model in models.values())
        assert status or len(tested) == whole_zoo, "it is green with a job untested"

    def ever_named(self, models):
        in_the_zoo = {model.number for model in models.values()}
        return {name: each for name, each in self.names.items() if each.number in in_the_zoo}

    def _check_regression(self, entry, models):
        news = jobs_in(entry, models, only_news=True)
        assert news, "a regression of no model in the zoo"
        for job in news:
            fault = fault_in(entry, job.site)
            self.counts["regressions"] += 1
            assert (job, fault) not in self.open, f"{job} ({fault}) is told again"
            self.open.add((job, fault))
            self.check_turn(entry["culprit"], job.site, fault, is_fix=False)

    def _check_fix(self, entry, models):
        """A model that has had no result since it was renamed still goes by its old name."""
        for job in jobs_in(entry, self.ever_named(models), only_news=True):
            fault = fault_in(entry, job.site)
            self.counts["fixes"] += 1
            was_told = (job, fault) in self.open
            assert was_told or not entry.get("id"), f"the fix of {job} is told again ({fault})"
            self.open.discard((job, fault))
            self.last_reported[job][fault] = False
            errors = []
            for turn in entry["fixed_by"]:  # One of them is this job's.
                try:
                    self.check_turn(turn, job.site, fault, is_fix=True)
                except AssertionError as error:
                    errors.append(error)
            assert len(errors) < len(entry["fixed_by"]), errors

    def check_turn(self, turn, site, fault, is_fix):
        before, after = (self.commit(turn[end]) for end in ("last_before", "first_after"))
        if is_fix:
            assert before.has(site, fault) and not after.has(site, fault), "a false fix"
        else:
            assert may_be_called_worse(before, after, site) or (
                after.has(site, fault) and not before.has(site, fault)
            ), f"a false regression of {site} ({fault}): {turn}"
        if turn["candidates"]:
            self.counts["lists of candidates"] += 1
            candidates = [self.commits[each] for each in turn["candidates"]]
            assert any(self._turns(each, site, fault, is_fix) for each in candidates), (
                f"no candidate is the true one for {site} ({fault}): {turn}"
            )

    def _turns(self, commit, site, fault, is_fix):
        if not is_fix:
            return hits(commit.adds, site, fault)
        # Two branches may each remove one of two such faults. Then their merge is the fix.
        parents_have_it = all(self.commits[parent].has(site, fault) for parent in commit.parents)
        return hits(commit.removes, site, fault) or (
            parents_have_it and not commit.has(site, fault)
        )

    def commit(self, label):
        return self.commits[label.partition("@git:")[2]]

    def check_comparison(self, old, new, judged, all_sites, status):
        """`judged` are the jobs that had a verdict on the old build, and are still in the zoo."""
        self.counts[f"diffs and gates that exit {status}"] += 1
        worse = [job for job in judged if is_worse(old, new, job.site)]
        assert status or not worse, f"it is green, and {worse} got worse"
        assert status != 1 or any(may_be_called_worse(old, new, site) for site in all_sites)

    def check_webhook(self, received, repeats_allowed, still_open):
        """At the end, after a round in which it was up."""
        ids = [event["id"] for event in received]
        assert len(ids) - len(set(ids)) <= repeats_allowed, "a call is repeated without a kill"
        told = {event["id"] for event in received if event["event"] == "regression"}
        for entry in still_open:
            # A part that a later search has split off was sent with the whole.
            whole = entry["id"].rpartition(".")[0]
            assert entry["id"] in told or whole in told, "a regression is not sent"
        fixed = {event["regression"] for event in received if event["event"] == "fix"}
        assert fixed <= told, "a fix is sent for a regression that was not"
        self.counts["webhook calls"] += len(ids)
        return told - fixed
