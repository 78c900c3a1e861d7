"""Compiles a Relay module: for the graph executor where that can run it, else for the VM."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from tvm import relay

from zoowatch_probe.adapter import Missing, Program
from zoowatch_probe.adapters.tvm.board import Built, measured
from zoowatch_probe.adapters.tvm.moved_names import find

# Takes the inputs in the order of main's parameters, and gives the call to time.
Binder = Callable[["list[Any]"], Callable[[], Any]]


class Executable(NamedTuple):
    binder: Binder | None  # None if there is no device to run on
    code: Callable[[], tuple[Any, str]]  # gives the library, and the plan that calls it
    for_board: Callable[[], Built]


def build(module: Any, target: Any, device: Any) -> Executable:
    """Compile `module` for `target`. With no `device`, the code is only generated."""
    if _needs_vm(module):
        executable = relay.vm.compile(module, target)
        return Executable(
            binder=None if device is None else _vm(executable, device),
            code=lambda: (executable.lib, executable.bytecode),
            for_board=lambda: _vm_for_board(executable),
        )
    built = relay.build(module, target=target)
    names = [str(parameter.name_hint) for parameter in module["main"].params]
    return Executable(
        binder=None if device is None else _graph(built, names, device),
        code=lambda: (built.get_lib(), built.get_graph_json()),
        for_board=lambda: _graph_for_board(built, names),
    )


def _needs_vm(module: Any) -> bool:
    """Say whether `module` is more than the one static graph that the graph executor takes."""
    exprs: list[Any] = []
    relay.analysis.post_order_visit(module["main"], exprs.append)
    return any(map(_is_dynamic, exprs)) or len(module.type_definitions) > 0


def _is_dynamic(expr: Any) -> bool:
    if isinstance(expr, (relay.If, relay.Let, relay.Match, relay.RefCreate)):
        return True
    if isinstance(expr, relay.Call):
        if isinstance(expr.op, (relay.GlobalVar, relay.Var)):
            return True
        if str(getattr(expr.op, "name", "")).startswith("dyn."):
            return True
    kind = getattr(expr, "_checked_type_", None)
    if not isinstance(kind, relay.TensorType):
        return False
    any_size = find("tir.Any", "expr.Any")
    return any(isinstance(dim, any_size) for dim in kind.shape)


def _graph(built: Any, names: list[str], device: Any) -> Binder:
    runtime = find("contrib.graph_executor", "contrib.graph_runtime")
    if isinstance(built, tuple):  # Until July 2020.
        graph, library, constants = built
        executor = runtime.create(graph, library, device)
        executor.set_input(**constants)
    else:
        executor = runtime.GraphModule(built["default"](device))

    def bind(tensors: list[Any]) -> Callable[[], Any]:
        def call() -> Any:
            for name, tensor in zip(names, tensors):
                executor.module["set_input"](name, tensor)
            executor.run()
            return [executor.get_output(index) for index in range(executor.get_num_outputs())]

        return call

    return bind


def _vm(executable: Any, device: Any) -> Binder:
    machine = find("runtime.vm.VirtualMachine", "relay.vm.VirtualMachine")(executable, device)

    def bind(tensors: list[Any]) -> Callable[[], Any]:
        return lambda: machine.run(*tensors)

    return bind


def _graph_for_board(built: Any, names: list[str]) -> Built:
    if isinstance(built, tuple):
        raise Missing("This build is too old for a board: it cannot export a graph with its code.")

    def start(module: Any, device: Any) -> Callable[[list[Any]], Program]:
        runtime = find("contrib.graph_executor", "contrib.graph_runtime")
        executor = runtime.GraphModule(module["default"](device))

        def read(_: None) -> list[Any]:
            return [executor.get_output(index) for index in range(executor.get_num_outputs())]

        def bind(tensors: list[Any]) -> Program:
            for name, tensor in zip(names, tensors):
                executor.module["set_input"](name, tensor)
            return Program(executor.run, read, lambda: measured(executor.module, "run", device))

        return bind

    return Built(built, start)


def _vm_for_board(executable: Any) -> Built:
    machine_type = find("runtime.vm.VirtualMachine")
    if not hasattr(machine_type, "invoke_stateful"):
        raise Missing("This build is too old for a board: its VM does not work over RPC.")

    def start(module: Any, device: Any) -> Callable[[list[Any]], Program]:
        machine = machine_type(module, device)

        def bind(tensors: list[Any]) -> Program:
            machine.set_input("main", *tensors)
            return Program(
                call=lambda: machine.invoke_stateful("main"),
                read=lambda _: machine.get_outputs(),
                measure=lambda: measured(machine.module, "invoke_stateful", device, "main"),
            )

        return bind

    return Built(executable.mod, start)
