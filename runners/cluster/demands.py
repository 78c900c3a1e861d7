"""What a task asks of a node, in Ray's resources and labels, and which nodes could give it."""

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
    # These are wishes.
    whole_node: bool = False
    prefers: str | None = None  # a node
    avoids: frozenset[str] = frozenset()

    @classmethod
    def of(cls, resources: Mapping[str, float], labels: Mapping[str, str] | None = None) -> Self:
        return cls(tuple(sorted(resources.items())), tuple(sorted((labels or {}).items())))

    @classmethod
    def covering(cls, demands: Iterable["Demand"]) -> Self:
        """For one task that does the work of several."""
        resources: dict[str, float] = {}
        labels: dict[str, str] = {}
        for demand in demands:
            resources |= {name: max(n, resources.get(name, 0)) for name, n in demand.resources}
            labels.update(demand.labels)
        return cls.of(resources, labels)

    @property
    def needs_a_device(self) -> bool:
        return bool(dict(self.resources).keys() - {"CPU", "memory"})

    def fits(self, node: Node) -> bool:
        has_enough = all(node.resources.get(name, 0) >= n for name, n in self.resources)
        return has_enough and all(_selects(s, node.labels.get(name)) for name, s in self.labels)

    def asked_of(self, nodes: list[Node], foreign: set[str], step: int) -> "Demand":
        """What Ray is asked for, with the wishes as resources and labels.

        Step 1 leaves one CPU of a whole node, of which someone else's actor may hold a part.
        The last step has no wishes.
        """
        resources, labels = dict(self.resources), dict(self.labels)
        fitting = [node for node in nodes if node.id not in foreign and self.fits(node)]
        excluded, preferred = set(foreign), []
        if step < LAST_STEP and (others := [n for n in fitting if n.id not in self.avoids]):
            excluded |= self.avoids
            preferred = [node for node in others if node.id == self.prefers]
            if self.whole_node:
                most = max(node.cpus for node in preferred or others)
                resources["CPU"] = max(resources["CPU"], most - step)
        if preferred or (excluded and NODE_LABEL in labels):
            allowed = [node.id for node in preferred or fitting if node.id not in excluded]
            labels[NODE_LABEL] = f"in({','.join(allowed) or 'none'})"
        elif excluded:
            labels[NODE_LABEL] = f"!in({','.join(sorted(excluded))})"
        return self.of(resources, labels)

    def described(self, nodes: list[Node] | None = None) -> str:
        """With `nodes`, also the most of each resource that one of them has."""
        parts = []
        for name, amount in self.resources:
            most = max((node.resources.get(name, 0) for node in nodes or ()), default=0)
            limit = "" if nodes is None else f" (at most {_amount(name, most)})"
            parts.append(f"{name} {_amount(name, amount)}{limit}")
        return ", ".join(parts + [f"the label {name}={value}" for name, value in self.labels])


def _amount(resource: str, number: float) -> str:
    return f"{number / 2**30:.3g} GiB" if resource == "memory" else f"{number:g}"


def _selects(selector: str, value: str | None) -> bool:
    """Ray's selectors are VALUE and in(A,B), each perhaps after a `!`."""
    listed = re.sub(r"^in\((.*)\)$", r"\1", selector.removeprefix("!"))
    return (value in listed.split(",")) != selector.startswith("!")
