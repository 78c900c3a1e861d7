"""The habits of TVM's lowering for a GPU that its own checker takes for faults.

The checker stops at the first thing that it finds, so to excuse these would hide every real fault
behind them. Instead a copy of the module is rid of the habit, and that is checked.
A reproducer holds this text.
"""

from __future__ import annotations

import importlib
import re
from typing import Any, Callable

from zoowatch_probe.adapters.tvm.moved_names import PRIM_FUNC, IRModule, find, tir

# Newest first. Where an older namespace lingers, its checker rejects healthy IR.
TIR_NAMESPACES = ("s_tir", "tirx", "tir")


def past_conventions(check: Callable[[Any], str]) -> Callable[[Any], str]:
    """Return a checker that gives `check`'s diagnostic for what is wrong beyond those habits."""

    def diagnose(module: Any, untried: frozenset[str]) -> str:
        diagnostic = check(module)
        sign = next((sign for sign in untried if re.search(sign, diagnostic)), None)
        if sign is None:
            return diagnostic
        try:
            parts = _HABITS[sign](module.clone())
        except Exception:  # It is then ill-formed in some other way too.
            return diagnostic
        for part in parts:
            if beyond := diagnose(part, untried - {sign}):
                return beyond
        return ""

    return lambda module: diagnose(module, frozenset(_HABITS))


def _with_opaque_blocks(module: Any) -> list[Any]:
    """LowerCrossThreadReduction makes blocks that use a loop's variable directly.

    This applies the passes that are soon to come in TVM's own pipeline.
    """
    module = _in_tir("transform.LowerInitBlock")()(module)
    return [_in_tir("transform.ConvertBlocksToOpaque")()(module)]


def _without_hints(module: Any) -> list[Any]:
    """A loop's pragmas stand above it, and a fragment's layout wraps only its allocation."""

    def unless_a_hint(attribute: Any) -> Any:
        is_hint = str(attribute.attr_key).startswith(("pragma_", "fragment_"))
        return attribute.body if is_hint else attribute

    for name, function in _functions_in(module):
        module[name] = function.with_body(_mapped(function.body, "AttrStmt", unless_a_hint))
    return [module]


def _with_host_sizes(module: Any) -> list[Any]:
    """SplitHostDevice leaves the host's variables in a kernel's shapes and ranges of threads.

    No code is made of those, and a kernel that does read such a variable fails in codegen. Here
    they become its parameters. The host defines them too, so each function is checked alone.
    """
    parts = []
    for name, function in _functions_in(module):
        if any(f"{space}.is_global_func" in function.attrs for space in TIR_NAMESPACES):
            parameters = [*function.params, *_undefined_sizes(function)]
            function = tir.PrimFunc(parameters, function.body, attrs=function.attrs)
        parts.append(IRModule({name: function}))
    return parts


def _undefined_sizes(kernel: Any) -> list[Any]:
    sizes: list[Any] = []

    def note_shape(declaration: Any) -> Any:
        sizes.extend(declaration.buffer.shape)
        return declaration

    def note_range(attribute: Any) -> Any:
        if threads := getattr(attribute.node, "dom", None):
            sizes.append(threads.extent)
        return attribute

    _mapped(kernel.body, "DeclBuffer", note_shape)
    _mapped(kernel.body, "AttrStmt", note_range)
    undefined_in = _in_tir("analysis.undefined_vars")
    uses = [tir.Evaluate(size) for size in sizes]
    in_sizes: list[Any] = []
    for use in uses:
        in_sizes.extend(undefined_in(use, []))
    lacking = undefined_in(tir.SeqStmt([kernel.body, *uses]), kernel.params)
    return [variable for variable in lacking if any(map(variable.same_as, in_sizes))]


# By a pattern for the checker's diagnostic, what gives the modules to check in place of one.
_HABITS = {
    r'inside the non-opaque current block "\w+_cross_thread"': _with_opaque_blocks,
    r"undefined variable (\S+ at \S+\.node\b(?!\.dom)|\S*wmma\.)": _without_hints,
    r"undefined variable \S+ at \S+\.(buffer\.shape\[|node\.dom\.)": _with_host_sizes,
}


def _in_tir(name: str) -> Any:
    return find(*[f"{space}.{name}" for space in TIR_NAMESPACES])


def _functions_in(module: Any) -> list[tuple[Any, Any]]:
    return [item for item in module.functions.items() if isinstance(item[1], PRIM_FUNC)]


def _mapped(body: Any, kind: str, replace: Callable[[Any], Any]) -> Any:
    """Return `body` with `replace` applied to each statement of that `kind`."""
    for space in TIR_NAMESPACES:
        if ir_transform := find(f"{space}.stmt_functor.ir_transform"):
            return ir_transform(body, None, replace, [f"{space}.{kind}"])
    return importlib.import_module("tvm_ffi").structural_map(body, (getattr(tir, kind), replace))
