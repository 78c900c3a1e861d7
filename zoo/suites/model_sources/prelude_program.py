"""A program over Relay's Prelude. A copy of this file is the source of the relay-prelude suite."""

from __future__ import annotations

from typing import Any


def expected(x: Any) -> Any:
    return sum((x + offset) * 2 for offset in range(3))


def build() -> Any:
    """The whole Prelude, polymorphic `iterate` included, with a main that maps and folds a list."""
    import tvm
    from tvm import relay
    from tvm.relay.prelude import Prelude

    module = (getattr(tvm, "IRModule", None) or relay.Module)()
    Prelude(module)
    variants = module[module.get_global_type_var("List")].constructors
    cons, nil = (next(c for c in variants if c.name_hint == name) for name in ("Cons", "Nil"))
    x, item, total, term = (relay.var(name, shape=(4,)) for name in ("x", "item", "total", "term"))

    items = nil()
    for offset in range(3):
        items = cons(x + relay.const(float(offset)), items)
    doubled = module.get_global_var("map")(relay.Function([item], item + item), items)
    add = relay.Function([total, term], total + term)
    module["main"] = relay.Function(
        [x], module.get_global_var("foldl")(add, relay.zeros_like(x), doubled)
    )
    return module


def eta_expand() -> Any:
    from tvm import relay

    return relay.transform.EtaExpand(expand_constructor=True, expand_global_var=True)
