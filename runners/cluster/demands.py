"""What a task asks of a node, in Ray's resources and labels, and which nodes could give it.

Ray reserves resources, and does not enforce them. The supervisor holds a job to its limits.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

NODE_LABEL = "ray.io/node-id"
# A task that does not start asks for less: see `Demand.asked_of`.
LAST_STEP = 2


class Node(NamedTuple):
    id: str
    resources: Mapping[str, float]  # all that it has, free or not
    labels: Mapping[str, str]

    @property
    def cpus(self) -> int:
        return int(self.resources.get("CPU", 0))


@dataclass(frozen=True)
class Demand:
    resources: tuple[tuple[str, float], ...] = (("CPU", 1.0),)  # memory is in bytes
    labels: tuple[tuple[str, str], ...] = ()  # each with one of Ray's selectors
    exclusive: str | None = None  # Tasks with the same one run one at a time.
    # The rest are wishes, which a task gives up if it has to wait.
    whole_node: bool = False
    prefers: str | None = None  # a node
    avoids: frozenset[str] = frozenset()

    @classmethod
    def of(cls, resources: Mapping[str, float], labels: Mapping[str, str] | None = None) -> Self:
        return cls(tuple(sorted(resources.items())), tuple(sorted((labels or {}).items())))

    @classmethod
    def covering(cls, demands: Iterable["Demand"]) -> Self:
        """Return the demand of one task that does the work of all `demands`."""
        resources: dict[str, float] = {}
        labels: dict[str, str] = {}
        for demand in demands:
            for name, amount in demand.resources:
                resources[name] = max(amount, resources.get(name, 0))
            labels.update(demand.labels)
        return cls.of(resources, labels)

    @property
    def needs_a_device(self) -> bool:
        return bool(dict(self.resources).keys() - {"CPU", "memory"})

    def fits(self, node: Node) -> bool:
        for name, amount in self.resources:
            if node.resources.get(name, 0) < amount:
                return False
        return all(_selects(selector, node.labels.get(name)) for name, selector in self.labels)

    def asked_of(self, nodes: list[Node], foreign: set[str], step: int) -> "Demand":
        """Return what Ray is asked for at `step`, with the wishes as resources and labels.

        The `foreign` ones among `nodes` are never used. Step 1 leaves one CPU of a whole node, of
        which someone else's actor may hold a part. The last step has no wishes.
        """
        resources = dict(self.resources)
        labels = dict(self.labels)
        fitting = [node for node in nodes if node.id not in foreign and self.fits(node)]
        unavoided = [node for node in fitting if node.id not in self.avoids]
        excluded = set(foreign)
        preferred = []
        if step < LAST_STEP and unavoided:
            excluded |= self.avoids
            preferred = [node for node in unavoided if node.id == self.prefers]
            if self.whole_node:
                most = max(node.cpus for node in preferred or unavoided)
                resources["CPU"] = max(resources["CPU"], most - step)
        # A label takes one selector, so the user's own choice of nodes is folded into ours.
        if preferred or (excluded and NODE_LABEL in labels):
            allowed = [node.id for node in preferred or fitting if node.id not in excluded]
            labels[NODE_LABEL] = f"in({','.join(allowed) or 'none'})"
        elif excluded:
            labels[NODE_LABEL] = f"!in({','.join(sorted(excluded))})"
        return self.of(resources, labels)

    def described(self, nodes: list[Node] | None = None) -> str:
        """Put the demand in words. With `nodes`, add the most of each resource that one has."""
        parts = []
        for name, amount in self.resources:
            part = f"{name} {_amount(name, amount)}"
            if nodes is not None:
                most = max((node.resources.get(name, 0) for node in nodes), default=0)
                part += f" (at most {_amount(name, most)})"
            parts.append(part)
        for name, selector in self.labels:
            parts.append(f"the label {name}={selector}")
        return ", ".join(parts)


def _amount(resource: str, number: float) -> str:
    return f"{number / 2**30:.3g} GiB" if resource == "memory" else f"{number:g}"


def _selects(selector: str, value: str | None) -> bool:
    """Say whether `selector` accepts `value`. It is VALUE or in(A,B), perhaps after a `!`."""
    listed = re.sub(r"^in\((.*)\)$", r"\1", selector.removeprefix("!"))
    is_listed = value in listed.split(",")
    is_negated = selector.startswith("!")
    return is_listed != is_negated
