"""jax's test harnesses, without those whose result StableHLO's spec leaves open."""

from __future__ import annotations

import importlib
from collections import defaultdict
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)  # It also decides which harnesses there are.
np.random.seed(0)  # Some harnesses draw their operands as they are defined.
_shipped = importlib.import_module("jax._src.internal_test_util.test_harnesses")

Harness = Any
RandArg = _shipped.RandArg
StaticArg = _shipped.StaticArg

_RANDOM = ("random_", "rng_", "approx_")
# jax lowers these to calls of LAPACK, which only jaxlib can serve.
_LAPACK = ("cholesky", "eig", "eigh", "lu", "qr", "svd")
_ORDERING = ("argmax", "argmin", "sort", "top_k")


def harnesses_by_group() -> dict[str, list[Harness]]:
    """Return the harnesses of each primitive, by their names. jax's own order varies by run."""
    groups = defaultdict(list)
    for harness in sorted(_shipped.all_harnesses, key=lambda harness: harness.fullname):
        if harness.group_name in _LAPACK or harness.group_name.endswith("_solve"):
            continue
        # This parameter is for another of jax's exporters, and only doubles the harnesses.
        is_a_double = not harness.params.get("enable_xla", True)
        if harness.filter("cpu") and not is_a_double and not _is_left_open(harness):
            groups[harness.group_name].append(harness)
    return groups


def operands_of(harness: Harness) -> list[Any]:
    """Return the descriptions of those arguments of `harness` that become a model's inputs."""
    return [operand for operand in harness.arg_descriptors if not isinstance(operand, StaticArg)]


def _is_left_open(harness: Harness) -> bool:
    """Say whether two right compilers may give different results for `harness`."""
    group = harness.group_name
    params = harness.params
    if group.startswith(_RANDOM):
        return True
    has_nan = any(map(_has_nan, operands_of(harness)))
    if has_nan and (group in _ORDERING or jnp.issubdtype(harness.dtype, np.complexfloating)):
        return True
    if "init_value" in params:  # A reduction may mix it in any number of times.
        return bool(params["init_value"] != _identity_of(group, harness.dtype))
    if group == "sort":  # The order of ties shows in the arrays that are no keys.
        return not params["is_stable"] and params["num_keys"] < params["num_arrays"]
    if group.startswith("select_and_"):  # Coarser values tie within a window.
        return harness.dtype not in (np.float32, np.float64)
    # The spec does not say at which step a product of integers becomes a float.
    result_dtype = params.get("preferred_element_type")
    gives_floats = result_dtype is not None and jnp.issubdtype(result_dtype, np.inexact)
    return bool(gives_floats and jnp.issubdtype(harness.dtype, np.integer))


def _identity_of(group: str, dtype: Any) -> Any:
    """Return the value that leaves the result of a reduction of `group` as it is, if one does."""
    if dtype == np.bool_:
        lowest, highest = 0.0, 1.0
    elif jnp.issubdtype(dtype, np.integer):
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        lowest, highest = -np.inf, np.inf
    return {"add": 0, "mul": 1, "max": lowest, "min": highest}.get(group.rpartition("_")[2])


def _has_nan(operand: Any) -> bool:
    return isinstance(operand, np.ndarray) and bool(np.isnan(operand).any())
