"""Passes whose faults show only when the code runs, and so on a board."""

import tvm
from tvm import relax


def _after_relu(name, change):
    @relax.expr_functor.mutator
    class Rewriter(relax.PyExprMutator):
        def visit_call_(self, call):
            call = self.visit_expr_post_order(call)
            is_relu = getattr(call.op, "name", "") == "relax.nn.relu"
            return change(self.builder_, self.builder_.emit(call)) if is_relu else call

    def run(module, _context):
        rewriter = Rewriter(module)
        rewriter.builder_.update_func(
            module.get_global_var("main"), rewriter.visit_expr(module["main"])
        )
        return rewriter.builder_.get()

    return tvm.transform.module_pass(run, opt_level=0, name=name)


def _calling(function):
    def call(builder, x):
        return builder.call_te(
            lambda a: tvm.te.compute(
                a.shape, lambda *i: tvm.tirx.call_extern("float32", function, a[i])
            ),
            x,
        )

    return _after_relu("acme.CallExtern", call)


def acting():
    return _after_relu(
        "acme.Act", lambda _, x: relax.op.call_pure_packed("board.act", x, ty_args=x.ty)
    )


def aborting():
    return _calling("abort")


def unlinkable():
    return _calling("acme_missing")


def negating():
    return _after_relu("acme.Negate", lambda _, x: relax.op.negative(x))
