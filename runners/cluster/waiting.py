"""How long a task waits for Ray to start it, what it gives up meanwhile, and why it is refused.

Time behind our own tasks does not count, as each of those has a limit.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from zoowatch.runners.builds.examine import platform_name
from zoowatch.runners.cluster.demands import LAST_STEP, Demand, Node
from zoowatch.zoo.support.errors import Untestable

_STEP_SECONDS = 10.0  # before a task asks for less
# For this long, a whole node that was not to be had is not asked for again.
_REMEMBERED_SECONDS = 300.0


@dataclass(eq=False)
class Wait:
    """One batch's wait. `asked` is what Ray is asked for at this `step`."""

    demand: Demand
    asked: Demand
    step: int
    since: float
    has_node: bool  # whether any could take it


class Waiting:
    def __init__(
        self,
        nodes: Callable[[], list[Node]],
        seconds: float | None,
        labels: Mapping[str, str],
        say_once: Callable[[str], None],
    ) -> None:
        """Without `seconds` to wait, the Ray is ours: no one else uses it, and no node joins."""
        self._nodes = nodes
        self._seconds = seconds
        self._say_once = say_once
        self._labels = labels
        self.foreign: set[str] = set()  # nodes of another platform
        self._refused: set[Demand] = set()
        # The step at which a task that wants a whole node begins, and until when.
        self._whole_node_step = 0
        self._whole_node_step_until = 0.0
        self._reviewed_at = 0.0

    def fitting(self, demand: Demand) -> list[Node]:
        labelled = self._labelled(demand)
        return [node for node in self._own_platform() if labelled.fits(node)]

    def refusal_at_once(self, demand: Demand) -> Untestable | None:
        """Refuse `demand` if no node fits it, and none can join or it has waited in vain."""
        is_hopeless = self._seconds is None or demand in self._refused
        if is_hopeless and not self.fitting(demand):
            return self._refusal(demand)
        return None

    def begin(self, demand: Demand) -> Wait:
        now = time.monotonic()
        step = 0
        if demand.whole_node and now < self._whole_node_step_until:
            step = self._whole_node_step
        asked = self._asked(demand, step)
        return Wait(demand, asked, step, since=now, has_node=bool(self.fitting(demand)))

    def review(
        self, waits: Iterable[Wait], busy: set[str]
    ) -> Iterator[tuple[Wait, Untestable | None]]:
        """Yield the `waits` that are refused, with the reason, and those that now ask for less.

        `busy` has the nodes on which our own tasks are running.
        """
        now = time.monotonic()
        if self._seconds is None or now - self._reviewed_at < 1:
            return
        self._reviewed_at = now
        for wait in waits:
            fitting = self.fitting(wait.demand)
            is_behind_ours = any(node.id in busy and wait.asked.fits(node) for node in fitting)
            if is_behind_ours or (fitting and not wait.has_node):  # A new node needs time too.
                wait.since = now
                wait.has_node = True
            elif now - wait.since > min(_STEP_SECONDS, self._seconds) and self._ask_less(wait):
                yield wait, None
            elif now - wait.since > self._seconds:
                self._refused.add(wait.demand)
                yield wait, self._refusal(wait.demand)
            elif now - wait.since > _STEP_SECONDS:
                wanted = self._labelled(wait.demand).described()
                self._say_once(f"Waiting up to {self._seconds:g} s for a node with: {wanted}.")

    def _ask_less(self, wait: Wait) -> bool:
        """Move `wait` to the next step that changes what it asks for, and say if there was one."""
        for step in range(wait.step + 1, LAST_STEP + 1):
            asked = self._asked(wait.demand, step)
            if asked != wait.asked:
                wait.asked = asked
                wait.step = step
                wait.since = time.monotonic()
                if wait.demand.whole_node:
                    self._whole_node_step = step
                    self._whole_node_step_until = wait.since + _REMEMBERED_SECONDS
                return True
        return False

    def _asked(self, demand: Demand, step: int) -> Demand:
        return self._labelled(demand).asked_of(self._nodes(), self.foreign, step)

    def _labelled(self, demand: Demand) -> Demand:
        """Return `demand` with the cluster's labels, over which its own take precedence."""
        if self._seconds is None:  # Labels choose among nodes, and a Ray of our own has only one.
            return replace(demand, labels=())
        labels = {**self._labels, **dict(demand.labels)}
        return replace(demand, labels=tuple(sorted(labels.items())))

    def _own_platform(self) -> list[Node]:
        return [node for node in self._nodes() if node.id not in self.foreign]

    def _refusal(self, demand: Demand) -> Untestable:
        labelled = self._labelled(demand)
        longer = "raise [cluster] `wait`"
        if self.fitting(demand):
            return Untestable(
                f"Ray did not start the task within {self._seconds:g} s, though a node has what it "
                f"asks for: {labelled.described()}. Others may be using that node, or its workers "
                f"may be slow to start. Run it again later, or {longer}."
            )
        kind = f"{platform_name()} node" if self.foreign else "node"
        if self._seconds is None:
            remedy = "State what this machine has in [cluster] `resources`"
        else:
            remedy = f"Add such a node, {longer} if one is slow to start"
        return Untestable(
            f"No {kind} has what the task asks for: {labelled.described(self._own_platform())}. "
            f"{remedy}, or change what it asks for."
        )
