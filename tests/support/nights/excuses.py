"""What an acknowledgement or a [known] entry covers, by the manual and the planted faults.

Results cannot always tell two faults of one kind apart. So an excuse has what it must cover, and
more that it may cover. It covers nothing else.
"""

from dataclasses import dataclass, field

from tests.support.nights.compiler import planted


@dataclass
class Excuse:
    numbers: set  # of its models, which have no other excuse
    until: int | None  # the day on which it lapses
    held: set = field(default_factory=set)  # the jobs and faults that it surely kept quiet
    reminded: set = field(default_factory=set)  # those of which a round has told since its lapse
    edited: set = field(default_factory=set)  # the numbers of models that were edited since
    calls_before_lapse: int = 0  # how many the webhook had while it surely held

    def surely_holds(self, clock):
        return self.until is None or clock.is_surely_before(self.until)

    def has_surely_lapsed(self, clock):
        return self.until is not None and clock.has_surely_reached(self.until)


@dataclass
class KnownEntry(Excuse):
    """It covers every failure of its models."""

    def may_cover(self, job, fault, commit):
        return job.number in self.numbers

    def must_cover(self, job, fault, commit):
        return job.number in self.numbers

    def may_be_outgrown(self, job, fault, commit):
        return False

    def see(self, job, fault, head, is_there):
        if not is_there:
            self.held.discard((job, fault))
            self.reminded.discard((job, fault))


@dataclass(kw_only=True)
class Acknowledgement(Excuse):
    commit: object  # the head of the round or the gate that showed the regression
    failures: set  # jobs and faults
    reached_main: set  # those of them that a round has seen
    ended: set = field(default_factory=set)  # and those that a round has then seen fixed

    def _is_its_own(self, job, fault, commit):
        return bool(planted(commit, job.site, fault) & planted(self.commit, job.site, fault))

    def may_cover(self, job, fault, commit):
        if (job, fault) not in self.failures:
            return False
        if self._is_its_own(job, fault, commit):
            return True
        follows_it = (job, fault) in self.reached_main or self.commit.id in commit.ancestors
        return follows_it and (job, fault) not in self.ended

    def must_cover(self, job, fault, commit):
        if (job, fault) not in self.failures - self.ended or job.number in self.edited:
            return False
        return self.commit.id in commit.ancestors and not self.may_be_outgrown(job, fault, commit)

    def may_be_outgrown(self, job, fault, commit):
        """Whether another change now causes the failure, which ends the excuse."""
        if (job, fault) not in self.failures:
            return False
        return planted(commit, job.site, fault) != planted(self.commit, job.site, fault)

    def see(self, job, fault, head, is_there):
        failure = job, fault
        if is_there and self.may_cover(job, fault, head):
            self.reached_main.add(failure)
        elif not is_there and (failure in self.reached_main or self.commit.id in head.ancestors):
            self.ended.add(failure)
            self.held.discard(failure)
