"""What must hold of the verdicts, from the planted faults alone. It uses none of our analysis.

A job is a model here, known by a number that a new name or limit leaves alone.
"""

from collections import defaultdict

from tests.support.nights.compiler import FAULTS, OPERATORS, first_fault


def sight(commit, operator):
    """By fault, whether a job shows it there. Those behind its first fault cannot be seen."""
    first, names = first_fault(commit, operator), OPERATORS[operator]
    visible = names[: names.index(first) + 1] if first else names
    return {name: name == first for name in visible}


def is_worse(old, new, operator):
    first = first_fault(new, operator)
    return first is not None and sight(old, operator).get(first) is False


def may_be_called_worse(old, new, operator):
    """A wrong answer or a crash counts even where it has only come into view."""
    first = first_fault(new, operator)
    is_uncovered = first in ("abort", "wrong", "unstable") and first not in sight(old, operator)
    return is_worse(old, new, operator) or is_uncovered


def fault_in(entry, operator):
    """Which planted fault a report's entry is about, for one of its jobs."""
    if entry["kind"] == "mismatch" or "unstable" in entry["message"]:
        return "unstable" if "unstable" in OPERATORS[operator] else "wrong"
    return next(name for name in FAULTS if entry["message"].endswith(name))


class Oracle:
    def __init__(self, repository):
        self.commits = repository.commits
        self.last_reported = defaultdict(dict)  # by job and fault: whether it was there
        self.open = set()  # jobs and faults that were announced, and their fixes not yet
        self.ids, self.names = set(), {}
        self.counts = defaultdict(int)

    def check_round(self, head, models, tested, status, report):
        """`models` are the zoo's by name; `tested` are those that could be run on the head."""
        assert status in (0, 1, 3) and (status == 1) == bool(report["regressions"]), status
        assert report["verdict"] == {0: "clean", 1: "regressions", 3: "none"}[status]
        self.counts[f"rounds that exit {status}"] += 1
        self.names |= models
        for entry in report["fixes"]:
            self._check_fix(entry, models)
        for entry in report["regressions"]:
            self._check_regression(entry, models)
        for model in tested:
            for fault, is_there in sight(head, model.operator).items():
                was_there = self.last_reported[model.number].get(fault)
                is_announced = (model.number, fault) in self.open
                assert is_announced or not (is_there and was_there is False), (
                    f"{model.name} is worse than last reported ({fault}), and it exits {status}"
                )
                if is_announced and not is_there:  # The edit may have mended it, and no commit.
                    assert model.edits, f"{model.name}'s fix is not told ({fault})"
                    self.open.remove((model.number, fault))
                self.last_reported[model.number][fault] = is_there
        assert status or len(tested) == len(models), "it is green with a job untested"

    def ever_named(self, models):
        in_the_zoo = {model.number for model in models.values()}
        return {name: each for name, each in self.names.items() if each.number in in_the_zoo}

    def _news(self, entry, models):
        # Before jobs were listed, an entry told of all its models.
        jobs = entry.get("jobs") or [{"model": name, "news": True} for name in entry["models"]]
        own = [models[job["model"]] for job in jobs if job["news"] and job["model"] in models]
        return [(model, fault_in(entry, model.operator)) for model in own]

    def _check_regression(self, entry, models):
        self.ids.add(entry.get("id"))
        assert self._news(entry, models), "a regression of no model in the zoo"
        for model, fault in self._news(entry, models):
            self.counts["regressions"] += 1
            assert (model.number, fault) not in self.open, f"{model.name} ({fault}) is told again"
            self.open.add((model.number, fault))
            self.check_turn(entry["culprit"], model.operator, fault, is_fix=False)

    def _check_fix(self, entry, models):
        """A model that has had no result since it was renamed still goes by its old name."""
        for model, fault in self._news(entry, self.ever_named(models)):
            self.counts["fixes"] += 1
            was_told = (model.number, fault) in self.open
            assert was_told or not entry.get("id"), f"{model.name}'s fix is told again ({fault})"
            self.open.discard((model.number, fault))
            self.last_reported[model.number][fault] = False
            errors = []
            for turn in entry["fixed_by"]:  # One of them is this job's.
                try:
                    self.check_turn(turn, model.operator, fault, is_fix=True)
                except AssertionError as error:
                    errors.append(error)
            assert len(errors) < len(entry["fixed_by"]), errors

    def check_turn(self, turn, operator, fault, is_fix):
        before, after = (self.commit(turn[end]) for end in ("last_before", "first_after"))
        if is_fix:
            assert before.has(operator, fault) and not after.has(operator, fault), "a false fix"
        else:
            assert may_be_called_worse(before, after, operator) or (
                after.has(operator, fault) and not before.has(operator, fault)
            ), "a false regression"
        if turn["candidates"]:
            self.counts["lists of candidates"] += 1
            own = [self.commits[each] for each in turn["candidates"]]
            changes = {f[1:] for each in own for f in (each.removes if is_fix else each.adds)}
            # Two branches may each remove one of two such faults. Then their merge is the fix.
            for each in own if is_fix else []:
                parents = [self.commits[parent].has(operator, fault) for parent in each.parents]
                if all(parents) and not each.has(operator, fault):
                    changes.add((operator, fault))
            assert (operator, fault) in changes, f"no candidate is the true one ({fault}): {turn}"

    def commit(self, label):
        return self.commits[label.partition("@git:")[2]]

    def check_comparison(self, old, new, judged, everyone, status):
        """`judged` had a verdict on the old build, and are still in the zoo."""
        self.counts[f"diffs and gates that exit {status}"] += 1
        worse = [model.name for model in judged if is_worse(old, new, model.operator)]
        assert status or not worse, f"it is green, and {worse} got worse"
        assert status != 1 or any(may_be_called_worse(old, new, each) for each in everyone)

    def check_webhook(self, received, repeats_allowed, still_open):
        """At the end, after a round in which it was up."""
        ids = [event["id"] for event in received]
        assert len(ids) - len(set(ids)) <= repeats_allowed, "a call is repeated without a kill"
        told = {event["id"] for event in received if event["event"] == "regression"}
        assert {entry["id"] for entry in still_open} - {None} <= told, "a regression is not sent"
        fixed = {event["regression"] for event in received if event["event"] == "fix"}
        assert fixed <= told, "a fix is sent for a regression that was not"
        self.counts["webhook calls"] += len(ids)
        return told - fixed
