"""Models, passes and a pattern table for Relay. They run in the build's interpreter."""

import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import is_op, wildcard
from tvm.relay.op.contrib.register import register_pattern_table


def difference():
    """Its second parameter is used first."""
    a, b = relay.var("a", shape=(2, 3)), relay.var("b", shape=(2, 3))
    return relay.Function([a, b], relay.nn.relu(b - a))


def ill_typing():
    def change(module, _context):
        main = module["main"]
        wrong = relay.Function(main.params, main.body + relay.zeros((7, 5, 3, 11), "float32"))
        return tvm.IRModule({"main": wrong})

    return tvm.transform.module_pass(change, 0, "acme.WrongShape")


def untyped():
    def change(module, _context):
        main = module["main"]
        return tvm.IRModule({"main": relay.Function(main.params, relay.copy(main.body))})

    return tvm.transform.module_pass(change, 0, "acme.AddCopy")


def needs_no_types():
    def look(module, _context):
        assert module["main"].body._checked_type_ is None, "looking wrote types into the IR"
        return module

    return tvm.transform.module_pass(look, 0, "acme.Look")


@register_pattern_table("acme")
def table():
    return [("acme.relu", is_op("nn.relu")(wildcard()))]


def forgetting():
    """The output is sliced whole, to an end that only the run tells."""

    def change(module, _context):
        main = module["main"]
        end = relay.cast(relay.max(relay.abs(main.body), axis=1) * relay.const(0.0), "int64")
        body = relay.strided_slice(
            main.body, relay.const([0, 0]), end + relay.const([2, 3], "int64")
        )
        return tvm.IRModule({"main": relay.Function(main.params, body)})

    return tvm.transform.module_pass(change, 0, "acme.ForgetShapes")
