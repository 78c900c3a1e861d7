"""The operators of ai.onnx.ml."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ..schemas import Call, call, recipe
from ..sketch import ML, Sketch, code_of, require
from ..values import integers_as

_TRANSFORMS = (None, "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
_BRANCHES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")


def _floats(s: Sketch, name: str, count: int, low: float = -1, high: float = 1) -> Any:
    return s.values(name, [count], low, high, "float32")


def _rows(s: Sketch) -> str:
    return s.data("x", (s.pick("rows", 5, 1, 70), 3))


def _labels(s: Sketch, count: int, integers: str) -> dict[str, Any]:
    if s.flag("string_labels"):
        return {"classlabels_strings": ["ant", "bee", "cat"][:count]}
    return {f"classlabels_{integers}": [4, 7, 9][:count]}


def _transform(s: Sketch) -> str | None:
    """Chooses a post_transform. PROBIT needs scores from 0 to 1, which only the trees keep to."""
    if "Tree" in s.template:
        return s.pick("post_transform", *_TRANSFORMS, "PROBIT")
    return s.pick("post_transform", *_TRANSFORMS)


@recipe("ArrayFeatureExtractor")
def extractor(s: Sketch) -> Call:
    return call(_rows(s), s.named("indices", two=[2, 0], one=[1]))._replace(ranks=(2,))


@recipe("Binarizer")
def binarizer(s: Sketch) -> Call:
    s.is_continuous = False
    return call(_rows(s))


@recipe("Normalizer")
def normalizer(s: Sketch) -> Call:
    wanted = call(s.data("x", (5, 3), 1, 4), norm=s.pick("norm", "MAX", "L1", "L2"))
    return wanted._replace(ranks=(2,))


@recipe("Scaler")
def scaler(s: Sketch) -> Call:
    count = s.pick("features", 3, 1)
    wanted = call(_rows(s), scale=_floats(s, "scale", count), offset=_floats(s, "offset", count))
    return wanted._replace(ranks=(2,))


@recipe("Imputer")
def imputer(s: Sketch) -> Call:
    s.is_continuous = False
    x = s.fed("x", s.values("x", (4, 3), 0, 2, "int32").astype(s.dtype))
    named: dict[str, Any] = {"replaced_value_int64": None, "replaced_value_float": None}
    if "int" in s.dtype:
        named["replaced_value_int64"] = 1
        named["imputed_value_int64s"] = [7, 8, 9][: s.pick("features", 3, 1)]
    else:
        named["replaced_value_float"] = s.pick("replaced", None, 1.0)
        named["imputed_value_floats"] = [7.0, 8.0, 9.0][: s.pick("features", 3, 1)]
    return call(x, **named)._replace(ranks=(2,), after=lambda y: s.declare(y, 2))


@recipe("FeatureVectorizer")
def vectorizer(s: Sketch) -> Call:
    sizes = s.named("sizes", exact=[3, 2], padded=[4, 3], cut=[2, 1])
    wanted = call(s.data("a", (4, 3)), s.data("b", (4, 2)), inputdimensions=sizes)
    return wanted._replace(ranks=(2,))


def _keys(s: Sketch) -> tuple[str, Any]:
    """Adds an input, and returns it with keys for all of its values but one."""
    s.is_continuous = False
    values = integers_as(np.array([1, 2, 3, 2, 1]), s.dtype)
    return s.fed("x", values), values[:2]


@recipe("OneHotEncoder")
def one_hot(s: Sketch) -> Call:
    x, _ = _keys(s)
    zeros = s.pick("zeros", None, 0)
    known = [1, 2] if zeros is None else [1, 2, 3]
    if s.dtype == "object":
        return call(x, zeros=zeros, cats_strings=list(map(str, known)))._replace(ranks=(2,))
    return call(x, zeros=zeros, cats_int64s=known)._replace(ranks=(2,))


@recipe("CategoryMapper")
def category_mapper(s: Sketch) -> Call:
    has_defaults = s.flag("defaults")
    return call(
        _keys(s)[0],
        cats_strings=["1", "2"],
        cats_int64s=[2, 1],
        default_int64=9 if has_defaults else None,
        default_string="none" if has_defaults else None,
    )._replace(ranks=(1,))


@recipe("LabelEncoder")
def label_encoder(s: Sketch) -> Call:
    if s.opsets[ML] == 1 and s.dtype in ("object", "int64") and s.flag("by_classes"):
        wanted = call(_keys(s)[0], classes_strings=["2", "0", "1"], default_float=None)
        return wanted._replace(ranks=(1,))
    s.needs(2, ML)
    x, keys = _keys(s)
    kind = {"object": "strings", "int64": "int64s", "float32": "floats"}.get(s.dtype, "tensor")
    if kind != "tensor" and s.flag("keys_tensor"):
        kind = "tensor"
    s.cross("string")
    to, values, default = s.named(
        "to",
        floats=("float", [0.5, 1.5], 9.0),
        integers=("int64", [5, 6], 9),
        strings=("string", ["ant", "bee"], "none"),
        tensor=(
            "tensor",
            numpy_helper.from_array(np.array([0.5, 1.5])),
            numpy_helper.from_array(np.array([9.0])),
        ),
        string_tensor=(
            "tensor",
            numpy_helper.from_array(np.array(["ant", "bee"], object)),
            numpy_helper.from_array(np.array(["none"], object)),
        ),
    )
    values_name = "values_tensor" if to == "tensor" else f"values_{to}s"
    named = {
        "default_float": None,
        f"keys_{kind}": numpy_helper.from_array(keys) if kind == "tensor" else keys,
        values_name: values,
        f"default_{to}": None if s.flag("no_default") else default,
    }
    return call(x, **named)._replace(ranks=(1,))


@recipe("ZipMap")
def zip_map(s: Sketch) -> Call:
    return call(_rows(s), **_labels(s, 3, "int64s"))


def _map(s: Sketch, keys: str) -> str:
    values = helper.make_tensor_type_proto(code_of("float32"), [])
    s.unfed["x"] = helper.make_map_type_proto(code_of(keys), values)
    return "x"


@recipe("CastMap", typed_by=None)
def cast_map(s: Sketch) -> Call:
    to = s.pick("cast_to", None, "TO_INT64", "TO_STRING")
    form = s.pick("map_form", None, "SPARSE")
    wanted = call(_map(s, "int64"), cast_to=to, map_form=form, max_map=4 if form else None)
    return wanted._replace(ranks=(2,))


@recipe("DictVectorizer", typed_by=None)
def dict_vectorizer(s: Sketch) -> Call:
    if s.flag("string_keys"):
        return call(_map(s, "object"), string_vocabulary=["ant", "bee"])._replace(ranks=(2,))
    return call(_map(s, "int64"), int64_vocabulary=[4, 7])._replace(ranks=(2,))


@recipe("LinearRegressor")
def linear_regressor(s: Sketch) -> Call:
    count = s.pick("targets", 2, 1)
    return call(
        _rows(s),
        coefficients=_floats(s, "w", 3 * count),
        intercepts=None if s.flag("no_intercepts") else _floats(s, "b", count),
        targets=count,
        post_transform=_transform(s),
    )._replace(ranks=(2,))


@recipe("LinearClassifier")
def linear_classifier(s: Sketch) -> Call:
    s.is_continuous = False
    count = s.pick("scores", 3, 2, 1)
    return call(
        _rows(s),
        coefficients=_floats(s, "w", 3 * count),
        intercepts=_floats(s, "b", count),
        post_transform=_transform(s),
        **_labels(s, max(count, 2), "ints"),
    )._replace(ranks=(1, 2))


def _kernel(s: Sketch) -> dict[str, Any]:
    return {
        "kernel_type": s.pick("kernel_type", "RBF", "LINEAR", "POLY", "SIGMOID"),
        "kernel_params": [0.2, 0.5, 2.0],
        "support_vectors": _floats(s, "vectors", 12),
        "post_transform": _transform(s),
    }


@recipe("SVMRegressor")
def svm_regressor(s: Sketch) -> Call:
    s.is_continuous = False
    wanted = call(_rows(s), coefficients=_floats(s, "w", 4), rho=[0.3], n_supports=4, **_kernel(s))
    return wanted._replace(ranks=(2,))


@recipe("SVMClassifier")
def svm_classifier(s: Sketch) -> Call:
    s.is_continuous = False
    counts = s.named("classes", three=[1, 2, 1], two=[2, 2])
    pairs = 3 if len(counts) == 3 else 1
    has_odds = s.flag("probabilities")
    return call(
        _rows(s),
        coefficients=_floats(s, "w", 4 * (len(counts) - 1)),
        rho=_floats(s, "rho", pairs),
        vectors_per_class=counts,
        prob_a=_floats(s, "a", pairs, -2, -1) if has_odds else None,
        prob_b=_floats(s, "b", pairs) if has_odds else None,
        **_kernel(s),
        **_labels(s, len(counts), "ints"),
    )._replace(ranks=(1, 2))


def _forest(s: Sketch, prefix: str, outputs: int, votes: int, has_base: bool) -> dict[str, Any]:
    """Returns the attributes of two trees, each with two branches and three leaves.

    Each leaf has `votes` among the `outputs`, and no output sums to 1. `prefix` starts the names of
    the attributes that describe the votes.
    """
    s.is_continuous = False
    branch = f"BRANCH_{s.pick('branch', *_BRANCHES)}"
    voted = np.add.outer([0, 1, 2, 2, 0, 1], range(votes)).ravel() % outputs
    named = {
        "nodes_treeids": [0] * 5 + [1] * 5,
        "nodes_nodeids": [0, 1, 2, 3, 4] * 2,
        "nodes_modes": [branch, "LEAF", branch, "LEAF", "LEAF"] * 2,
        "nodes_featureids": [0, 0, 1, 0, 0, 2, 0, 0, 0, 0],
        "nodes_truenodeids": [1, 0, 3, 0, 0] * 2,
        "nodes_falsenodeids": [2, 0, 4, 0, 0] * 2,
        "nodes_missing_value_tracks_true": [1] * 10 if s.flag("missing_is_true") else None,
        f"{prefix}_treeids": np.repeat([0, 0, 0, 1, 1, 1], votes).tolist(),
        f"{prefix}_nodeids": np.repeat([1, 3, 4] * 2, votes).tolist(),
        f"{prefix}_ids": voted.tolist(),
        "post_transform": _transform(s),
    }
    numbers = {
        "nodes_values": np.array([0, 0, 1, 0, 0, -1, 0, 1, 0, 0], np.float32),
        "nodes_hitrates": np.ones(10, np.float32),
        f"{prefix}_weights": _floats(s, "leaves", 6 * votes, 0.05, 0.35),
    }
    if has_base and not s.flag("no_base_values"):
        numbers["base_values"] = _floats(s, "base", outputs, 0.05, 0.2)
    if s.flag("as_tensors"):
        tensors = {}
        for name, array in numbers.items():
            tensors[f"{name}_as_tensor"] = numpy_helper.from_array(array)
        return {**named, **tensors}
    return {**named, **numbers}


@recipe("TreeEnsembleRegressor")
def tree_regressor(s: Sketch) -> Call:
    count = s.pick("n_targets", 3, 1)
    how = s.pick("aggregate_function", None, "AVERAGE", "MIN", "MAX")
    # ONNX Runtime is wrong where a target gets no vote. As the default, that would hide all else.
    votes = 1 if count == 1 or s.flag("one_vote") else count
    forest = _forest(s, "target", count, votes, has_base=True)
    wanted = call(_rows(s), n_targets=count, aggregate_function=how, **forest)
    return wanted._replace(ranks=(2,))


@recipe("TreeEnsembleClassifier")
def tree_classifier(s: Sketch) -> Call:
    count = s.pick("scores", 3, 2, 1)
    # With one score there are still two classes, and base values would have to be two.
    forest = _forest(s, "class", count, votes=1, has_base=count > 1)
    wanted = call(_rows(s), **forest, **_labels(s, max(count, 2), "int64s"))
    return wanted._replace(ranks=(1, 2))


@recipe("TreeEnsemble")
def trees(s: Sketch) -> Call:
    s.is_continuous = False
    mode = s.pick("branch", *range(7))
    count = s.pick("n_targets", 3, 1)
    require("float" in s.dtype)

    def tensor(values: Any, dtype: str = s.dtype) -> Any:
        return numpy_helper.from_array(np.array(values, dtype))

    return call(
        s.fed("x", s.values("x", (5, 3), -2, 2, "int32").astype(s.dtype)),
        tree_roots=[0, 2],
        nodes_modes=tensor([mode] * 4, "uint8"),
        nodes_featureids=[0, 1, 2, 0],
        nodes_splits=tensor([0, 1, -1, 1]),
        nodes_hitrates=tensor([1] * 4),
        nodes_truenodeids=[0, 1, 3, 4],
        nodes_trueleafs=[1, 1, 1, 1],
        nodes_falsenodeids=[1, 2, 3, 5],
        nodes_falseleafs=[0, 1, 0, 1],
        nodes_missing_value_tracks_true=[1] * 4 if s.flag("missing_is_true") else None,
        membership_values=tensor([0, 2, np.nan] * 4) if mode == 6 else None,
        leaf_targetids=[n % count for n in (0, 1, 2, 2, 0, 1)],
        leaf_weights=tensor(s.values("leaves", [6], 0.05, 0.45)),
        n_targets=count,
        aggregate_function=s.pick("aggregate_function", None, 0, 2, 3),
        post_transform=s.pick("post_transform", None, 1, 2, 3),
    )
