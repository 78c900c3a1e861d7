"""Compiles a Relay module: for the graph executor where that can run it, else for the VM."""

from __future__ import annotations

from typing import Any, Callable

from tvm import relay

from zoowatch_probe.adapter import Missing, Program
from zoowatch_probe.adapters.tvm.board import Built, measured
from zoowatch_probe.adapters.tvm.names import find

# Takes the inputs in the order of main's parameters, and gives the call to time.
Binder = Callable[["list[Any]"], Callable[[], Any]]


def build(
    module: Any, target: Any, device: Any
) -> tuple[Binder | None, Callable[[], Any], Callable[[], Built]]:
    """With no `device`, the code is only generated.

    The second gives its library and its plan, and the third what a board needs.
    """
    if _needs_vm(module):
        executable = relay.vm.compile(module, target)
        binder = _vm(executable, device) if device is not None else None
        return (
            binder,
            lambda: (executable.lib, executable.bytecode),
            lambda: _vm_for_board(executable),
        )
    built = relay.build(module, target=target)
    names = [str(parameter.name_hint) for parameter in module["main"].params]
    binder = _graph(built, names, device) if device is not None else None
    return (
        binder,
        lambda: (built.get_lib(), built.get_graph_json()),
        lambda: _graph_for_board(built, names),
    )


def _needs_vm(module: Any) -> bool:
    """The graph executor takes one static graph of operators."""
    found = []

    def visit(expr: Any) -> None:
        if isinstance(expr, relay.Call):
            name = str(getattr(expr.op, "name", ""))
            found.append(
                name.startswith("dyn.") or isinstance(expr.op, (relay.GlobalVar, relay.Var))
            )
        kind = getattr(expr, "_checked_type_", None)
        dynamic = isinstance(kind, relay.TensorType) and any(
            isinstance(d, find("tir.Any", "expr.Any")) for d in kind.shape
        )
        found.append(
            dynamic or isinstance(expr, (relay.If, relay.Let, relay.Match, relay.RefCreate))
        )

    relay.analysis.post_order_visit(module["main"], visit)
    return any(found) or len(module.type_definitions) > 0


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
    return lambda tensors: lambda: machine.run(*tensors)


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
                lambda: machine.invoke_stateful("main"),
                lambda _: machine.get_outputs(),
                lambda: measured(machine.module, "invoke_stateful", device, "main"),
            )

        return bind

    return Built(executable.mod, start)
