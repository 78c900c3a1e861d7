"""What must hold of the verdicts, from the planted faults alone. It uses none of our analysis.

A job is known by its site and by its model's number, which a new name or limit leaves alone.
"""

import itertools
from collections import defaultdict
from typing import NamedTuple

from tests.support.nights.compiler import FAULTS, OF_THE_MACHINE, OPERATORS, Site, first_fault, hits
from tests.support.nights.excuses import Acknowledgement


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
    is_grave = first in ("abort", "driver crash", "wrong", "unstable")
    is_uncovered = is_grave and first not in sight(old, site)
    return is_worse(old, new, site) or is_uncovered


def fault_in(entry, site):
    """Which planted fault a report's entry is about, for one of its jobs."""
    if entry["kind"] == "mismatch" or "unstable" in entry["message"]:
        return "unstable" if "unstable" in OPERATORS[site.operator] else "wrong"
    return next(name for name in FAULTS if entry["message"].endswith(name))


def jobs_in(entry, models, only=None):
    """The entry's jobs of `models`, which go by name. `only` may be "news" or "open"."""
    jobs = []
    for job in entry["jobs"]:
        if job["model"] in models and (only is None or job[only]):
            model = models[job["model"]]
            jobs.append(Job(model.number, Site(model.operator, job["pipeline"], job["target"])))
    return jobs


class Oracle:
    def __init__(self, repository, clock, calls):
        self.repository, self.commits = repository, repository.commits
        self.clock, self.calls = clock, calls
        self.driver = frozenset()  # the faults of the machine, as it is now
        self.bad_driver = frozenset()  # and those that it has ever had
        self.excuses = []
        self.kept_quiet = set()  # jobs and faults that came under an excuse, and are untold
        self._reminders = []  # for each lapse in the last round: the excuse and the regression
        self.last_reported = defaultdict(dict)  # by job and fault: whether it was there
        self.open = set()  # jobs and faults that were announced, and their fixes not yet
        self.names = {}
        self.counts = defaultdict(int)

    def check_round(self, models, tested, status, report):
        """`models` are the zoo's by name. `tested` has the head for each job that could be run."""
        assert status in (0, 1, 3) and (status == 1) == bool(report["regressions"]), status
        assert report["verdict"] == {0: "clean", 1: "regressions", 3: "none"}[status]
        self.counts[f"rounds that exit {status}"] += 1
        self.names |= models
        self._reminders = []
        for entry in report["fixes"]:
            self._check_fix(entry, models)
        for entry in report["regressions"]:
            self._check_regression(entry, models, tested)
        ids = [entry["id"] for entry in report["regressions"] + report["still_open"]]
        assert len(set(ids)) == len(ids), f"two regressions have one id: {ids}"
        edited = {model.number for model in models.values() if model.edits}
        for job, head in tested.items():
            for fault, is_there in sight(head, job.site).items():
                was_there = self.last_reported[job].get(fault)
                is_announced = (job, fault) in self.open
                is_untold = is_there and was_there is False and not is_announced
                if excuse := self.excuse_of(job.number):
                    self._follow(excuse, job, fault, head, is_there, is_untold)
                assert not is_untold or (job, fault) in self.kept_quiet, (
                    f"worse than last reported ({fault}), and it exits {status}: {job}"
                )
                if is_announced and not is_there:  # The edit may have mended it, and no commit.
                    assert job.number in edited, f"a fix is not told ({fault}): {job}"
                    self.open.remove((job, fault))
                self.last_reported[job][fault] = is_there
        whole_zoo = sum(len(model.jobs) for model in models.values())
        assert status or len(tested) == whole_zoo, "it is green with a job untested"

    def check_mended_machine(self, models, tested, report):
        """After a round with a sound driver, the machine is blamed for no job that it tested."""
        for entry in report["regressions"] + report["still_open"]:
            culprit = entry["culprit"]
            if culprit["status"] != "machine":
                continue
            for job in jobs_in(entry, models, only="open"):
                assert job not in tested, f"the machine is mended, and still blamed: {job}"

    def excuse_of(self, number):
        return next((excuse for excuse in self.excuses if number in excuse.numbers), None)

    def forget_excused(self, number):
        """An edited model has new jobs, of which its excuse need say nothing."""
        if excuse := self.excuse_of(number):
            excuse.held = {failure for failure in excuse.held if failure[0].number != number}
            excuse.edited.add(number)

    def _is_excused(self, job, fault, commit):
        excuse = self.excuse_of(job.number)
        if not excuse or excuse.has_surely_lapsed(self.clock):
            return False
        return excuse.may_cover(job, fault, commit)

    def _follow(self, excuse, job, fault, head, is_there, is_untold):
        """Note what `excuse` keeps quiet. Once it has lapsed, a round must have told of that."""
        failure = job, fault
        if is_untold and self._is_excused(job, fault, head):
            self.kept_quiet.add(failure)
            self.counts["regressions excused"] += 1
        elif not is_there:
            self.kept_quiet.discard(failure)
        excuse.see(job, fault, head, is_there)
        if not is_there:
            return
        if excuse.surely_holds(self.clock):
            excuse.calls_before_lapse = len(self.calls)
            is_a_regression = failure in self.open or failure in self.kept_quiet
            if is_a_regression and excuse.must_cover(job, fault, head):
                excuse.held.add(failure)
        elif excuse.has_surely_lapsed(self.clock) and failure in excuse.held:
            assert failure in excuse.reminded, f"a lapse fails no round ({fault}): {job}"

    def check_reminders(self):
        """After a round in which the webhook was up, it has heard of each lapse."""
        for excuse, regression in self._reminders:
            since = self.calls[excuse.calls_before_lapse :]
            told = {call["regression"] for call in since if call["event"] != "fix"}
            assert told & {regression, regression.rpartition(".")[0]}, "a lapse is not sent"

    def ever_named(self, models):
        in_the_zoo = {model.number for model in models.values()}
        return {name: each for name, each in self.names.items() if each.number in in_the_zoo}

    def _check_regression(self, entry, models, tested):
        news = jobs_in(entry, models, only="news")
        assert news, "a regression of no model in the zoo"
        for job in news:
            fault = fault_in(entry, job.site)
            self.counts["regressions"] += 1
            is_lapse = self._check_excuse(entry, job, fault, tested.get(job))
            assert is_lapse or (job, fault) not in self.open, f"told again ({fault}): {job}"
            self.kept_quiet.discard((job, fault))
            self.open.add((job, fault))
            self.check_turn(entry["culprit"], job.site, fault, is_fix=False)

    def _check_excuse(self, entry, job, fault, head):
        """A round tells of this failure. Return whether that can be the one word on a lapse."""
        excuse = self.excuse_of(job.number)
        if not excuse:
            return False
        is_outgrown = head and excuse.may_be_outgrown(job, fault, head)
        if excuse.surely_holds(self.clock) and not is_outgrown:
            is_covered = head and excuse.must_cover(job, fault, head)
            # A shallow clone cannot show with which change a failure began.
            if self.repository.shallow and isinstance(excuse, Acknowledgement):
                is_covered = is_covered and (job, fault) in excuse.reached_main
            assert not is_covered, f"an excused regression fails a round ({fault}): {job}"
            return False
        if (job, fault) in excuse.reminded or (head and not excuse.may_cover(job, fault, head)):
            return False
        excuse.reminded.add((job, fault))
        if (job, fault) in excuse.held:
            self.counts["lapses"] += 1
            self._reminders.append((excuse, entry["id"]))
        return True

    def _check_fix(self, entry, models):
        """A model that has had no result since it was renamed still goes by its old name."""
        for job in jobs_in(entry, self.ever_named(models), only="news"):
            fault = fault_in(entry, job.site)
            self.counts["fixes"] += 1
            was_told = (job, fault) in self.open | self.kept_quiet  # The latter, as known.
            assert was_told or not entry.get("id"), f"a fix is told again ({fault}): {job}"
            self.kept_quiet.discard((job, fault))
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
        has_twin = any(commit.has(site, fault) for commit in (before, after))
        if fault in OF_THE_MACHINE and (turn["status"] == "machine" or not has_twin):
            self._check_machines_turn(turn, before, site, fault, is_fix)
            return
        if is_fix:
            assert before.has(site, fault) and not after.has(site, fault), "a false fix"
        else:
            is_new = after.has(site, fault) and not before.has(site, fault)
            # A bad driver hides what comes after it.
            olds = before, before.on(self.bad_driver)
            assert is_new or any(may_be_called_worse(old, after, site) for old in olds), (
                f"a false regression ({fault}) of {site}: {turn}"
            )
        if turn["candidates"]:
            self.counts["lists of candidates"] += 1
            candidates = [self.commits[each] for each in turn["candidates"]]
            assert any(self._turns(each, site, fault, is_fix) for each in candidates), (
                f"no candidate is the true one ({fault}) for {site}: {turn}"
            )

    def _check_machines_turn(self, turn, before, site, fault, is_fix):
        self.counts["findings of a changed machine"] += 1
        assert not turn["candidates"], f"a commit is named for the machine's doing: {turn}"
        # A finding may say that it first shows at a commit, which has mended an earlier failure.
        was_hidden = fault not in sight(before, site)
        assert was_hidden or not turn["pr"], f"a PR is named for the machine's doing: {turn}"
        assert not (is_fix and hits(self.driver, site, fault)), "a false fix of the machine"

    def _turns(self, commit, site, fault, is_fix):
        if not is_fix:
            return hits(commit.adds, site, fault) or self._brings_back(commit, site, fault)
        # Two branches may each remove one of two such faults. Then their merge is the fix.
        parents_have_it = all(self.commits[parent].has(site, fault) for parent in commit.parents)
        return hits(commit.removes, site, fault) or (
            parents_have_it and not commit.has(site, fault)
        )

    def _brings_back(self, merge, site, fault):
        """Whether `merge` has it from a branch that left while the trunk, since mended, had it.

        A bisection sees a branch that fails at both ends, and need not look between them.
        """
        if len(merge.parents) < 2:
            return False
        trunk, branch = (self.commits[parent] for parent in merge.parents)
        fork = branch
        while fork.id not in trunk.ancestors:
            fork = self.commits[fork.parents[0]]
        has_it = [commit.has(site, fault) for commit in (trunk, fork, branch, merge)]
        return has_it == [False, True, True, True]

    def commit(self, label):
        return self.commits[label.partition("@git:")[2]]

    def check_comparison(self, old, new, pairs, all_sites, status):
        """`pairs` has both builds for each job of the zoo that had a verdict on the old one."""
        self.counts[f"diffs and gates that exit {status}"] += 1
        for job, (before, after) in pairs.items():
            if status == 0 and is_worse(before, after, job.site):
                fault = first_fault(after, job.site)
                assert self._is_excused(job, fault, after), f"green, but worse ({fault}): {job}"
        if status == 1:
            drivers = frozenset(), self.bad_driver
            cases = itertools.product(map(old.on, drivers), map(new.on, drivers), all_sites)
            assert any(itertools.starmap(may_be_called_worse, cases)), "red, but nothing is worse"

    def check_webhook(self, received, repeats_allowed, still_open):
        """At the end, after a round in which it was up."""
        ids = [event["id"] for event in received]
        assert len(ids) - len(set(ids)) <= repeats_allowed, "a call is repeated without a kill"
        told = {event["regression"] for event in received if event["event"] == "regression"}
        for entry in still_open:
            # A part that a later search has split off was sent with the whole.
            whole = entry["id"].rpartition(".")[0]
            assert entry["id"] in told or whole in told, "a regression is not sent"
        fixed = {event["regression"] for event in received if event["event"] == "fix"}
        assert fixed <= told, "a fix is sent for a regression that was not"
        self.counts["webhook calls"] += len(ids)
        return told - fixed
