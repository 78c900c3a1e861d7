"""The operators of ai.onnx.ml."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any, Callable, Sequence

import numpy as np

from zoowatch_probe.references.onnx_spec.operator import ML, Array, Operator

# TreeEnsemble spells each of these by its position.
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
_AGGREGATES: dict[str, Callable[[Any], Any]] = {
    "AVERAGE": sum,  # which is then divided by the number of trees
    "SUM": sum,
    "MIN": min,
    "MAX": max,
}
_BRANCHES = {
    "BRANCH_LEQ": np.less_equal,
    "BRANCH_LT": np.less,
    "BRANCH_GTE": np.greater_equal,
    "BRANCH_GT": np.greater,
    "BRANCH_EQ": np.equal,
    "BRANCH_NEQ": np.not_equal,
    "BRANCH_MEMBER": np.isin,
}

Vote = Sequence[Any]  # a target's index, and a weight


def _transformed(scores: Array, transform: str) -> Array:
    if transform == "NONE":
        return scores
    if transform == "LOGISTIC":
        return 1 / (1 + np.exp(-scores))
    if transform == "PROBIT":
        return np.vectorize(NormalDist().inv_cdf)(scores)
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    if transform == "SOFTMAX_ZERO":
        powers[scores == 0] = 0
    return powers / powers.sum(axis=1, keepdims=True)


class _MachineLearning(Operator):
    op_domain = ML


class _OnFloats(_MachineLearning):
    """onnx's own version would give integers for integers, where the spec has floats."""

    def compute(self, *inputs: Any) -> list[Any]:
        return self.as_onnx_has_it(inputs[0].astype(np.float32))


class Scaler(_OnFloats):
    pass


class SVMClassifier(_OnFloats):
    pass


class SVMRegressor(_MachineLearning):
    """onnx's takes no `post_transform`, and ONNX Runtime ignores it."""

    def compute(self, *inputs: Any) -> list[Any]:
        (scores,) = self.as_onnx_has_it(inputs[0].astype(np.float32), post_transform="NONE")
        return [_transformed(scores, self.given["post_transform"]).astype(np.float32)]


class LinearRegressor(_MachineLearning):
    """onnx's takes no `post_transform`, and needs `intercepts`."""

    def compute(self, *inputs: Any) -> list[Any]:
        scores = inputs[0] @ np.reshape(self.given["coefficients"], (self.given["targets"], -1)).T
        if self.given["intercepts"] is not None:
            scores += self.given["intercepts"]
        return [_transformed(scores, self.given["post_transform"]).astype(np.float32)]


class CategoryMapper(_MachineLearning):
    def compute(self, *inputs: Any) -> list[Any]:
        (x,) = inputs
        words, numbers = self.given["cats_strings"], self.given["cats_int64s"]
        table = dict([*zip(words, numbers), *zip(numbers, words)])
        default = self.given["default_string" if x.dtype == np.int64 else "default_int64"]
        return [np.reshape([table.get(key, default) for key in x.flat], x.shape)]


class _Trees(_MachineLearning):
    def votes(self, row: Array) -> list[Vote]:
        """Return the votes of the leaves that `row` reaches."""
        raise NotImplementedError

    def scores(self, x: Array, targets: int, aggregate: str, trees: int) -> Array:
        """Return the aggregated votes for each row of `x`. A target that gets none scores 0."""
        scores = np.zeros((len(x), targets))
        for index, row in enumerate(x):
            votes = self.votes(row)
            for target in range(targets):
                if weights := [float(weight) for voted, weight in votes if voted == target]:
                    scores[index, target] = _AGGREGATES[aggregate](weights)
        if aggregate == "AVERAGE":
            scores /= trees
        return scores

    def side(self, row: Array, node: int, branch: str, split: Any) -> str:
        """Return "true" or "false", for the way that `row` takes at the `node` of that index."""
        value = row[self.given["nodes_featureids"][node]]
        if np.isnan(value):
            missing_is_true = self.given["nodes_missing_value_tracks_true"]
            is_true = missing_is_true and missing_is_true[node]
        else:
            is_true = _BRANCHES[branch](value, split)  # type: ignore[operator]
        return "true" if is_true else "false"


class TreeEnsemble(_Trees):
    """ONNX Runtime swaps the numbers of SOFTMAX and LOGISTIC."""

    def compute(self, *inputs: Any) -> list[Any]:
        (x,) = inputs
        aggregate = list(_AGGREGATES)[self.given["aggregate_function"]]
        scores = self.scores(x, self.given["n_targets"], aggregate, len(self.given["tree_roots"]))
        return [_transformed(scores, _TRANSFORMS[self.given["post_transform"]]).astype(x.dtype)]

    def votes(self, row: Array) -> list[Vote]:
        branches = [list(_BRANCHES)[mode] for mode in self.given["nodes_modes"]]
        splits = self._splits(branches)
        votes: list[Vote] = []
        for node in self.given["tree_roots"]:
            is_leaf = False
            while not is_leaf:
                side = self.side(row, node, branches[node], splits[node])
                is_leaf = self.given[f"nodes_{side}leafs"][node]
                node = self.given[f"nodes_{side}nodeids"][node]
            votes.append((self.given["leaf_targetids"][node], self.given["leaf_weights"][node]))
        return votes

    def _splits(self, branches: list[str]) -> list[Any]:
        """Return what each node compares with: a threshold, or the members of a set."""
        splits = list(self.given["nodes_splits"])
        members = self.given["membership_values"]
        if members is not None:
            sets = iter(np.split(members, np.flatnonzero(np.isnan(members))))
            for node, branch in enumerate(branches):
                if branch == "BRANCH_MEMBER":
                    splits[node] = next(sets)
        return splits


class _NumberedTrees(_Trees):
    """The older ensembles, whose nodes have ids. ONNX Runtime drops a base value with no vote."""

    prefix: str  # of the attributes that describe the votes

    def numbers(self, name: str) -> Any:
        tensor = self.given.get(f"{name}_as_tensor")
        return self.given[name] if tensor is None else tensor

    def final_scores(self, x: Array, targets: int, aggregate: str) -> Array:
        scores = self.scores(x, targets, aggregate, len(set(self.given["nodes_treeids"])))
        if (base := self.numbers("base_values")) is not None:
            scores += base
        return _transformed(scores, self.given["post_transform"]).astype(np.float32)

    def votes(self, row: Array) -> list[Vote]:
        ids = list(zip(self.given["nodes_treeids"], self.given["nodes_nodeids"]))
        branches = self.given["nodes_modes"]
        leaves = set()
        for tree in set(self.given["nodes_treeids"]):
            node = ids.index((tree, 0))
            while branches[node] != "LEAF":
                side = self.side(row, node, branches[node], self.numbers("nodes_values")[node])
                node = ids.index((tree, self.given[f"nodes_{side}nodeids"][node]))
            leaves.add(ids[node])
        voters = zip(self.given[f"{self.prefix}_treeids"], self.given[f"{self.prefix}_nodeids"])
        votes = zip(self.given[f"{self.prefix}_ids"], self.numbers(f"{self.prefix}_weights"))
        return [vote for voter, vote in zip(voters, votes) if voter in leaves]


class TreeEnsembleRegressor(_NumberedTrees):
    prefix = "target"

    def compute(self, *inputs: Any) -> list[Any]:
        (x,) = inputs
        return [self.final_scores(x, self.given["n_targets"], self.given["aggregate_function"])]


class TreeEnsembleClassifier(_NumberedTrees):
    """For two classes, ONNX Runtime returns 0 and 1 instead of the labels."""

    prefix = "class"

    def compute(self, *inputs: Any) -> list[Any]:
        labels = np.array(self.given["classlabels_strings"] or self.given["classlabels_int64s"])
        if len(set(self.given["class_ids"])) == 1:
            # Converters write a binary classifier so, and mean the other class to get the rest.
            raise NotImplementedError("the spec does not say what votes for a single class mean")
        scores = self.final_scores(inputs[0], len(labels), "SUM")
        return [labels[scores.argmax(axis=1)], scores]
