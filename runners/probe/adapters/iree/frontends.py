"""Models into MLIR, as IREE's own importers do it. repro.py has a copy of this file's code."""

from __future__ import annotations

from typing import Any

from iree.compiler import ir


def new_context() -> Any:
    context = ir.Context()
    context.enable_multithreading(False)
    return context


def from_onnx(model: Any, shapes: dict[str, list[int]]) -> Any:
    """Import `model` as iree-import-onnx does, after giving its inputs these `shapes`."""
    import onnx
    from iree.compiler.extras import onnx_importer

    model.graph.name = "main"
    for value in model.graph.input:
        if value.name in shapes:
            shape = value.type.tensor_type.shape
            shape.Clear()
            for size in shapes[value.name]:
                shape.dim.add(dim_value=size)
    info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(model, data_prop=True))
    module = info.create_module(context=new_context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    return module


def made_functional(program: Any) -> Any:
    """Return `program` without operators that write in place, as the importer takes none.

    IREE itself decomposes the other operators.
    """
    import torch

    # A batch norm becomes these on the way, and IREE knows neither.
    aten = torch.ops.aten
    norms = [aten._native_batch_norm_legit_no_training, aten._native_batch_norm_legit]
    try:
        program = program.run_decompositions(torch._decomp.get_decompositions(norms))
    except Exception:  # It fails on some saved programs with dynamic shapes, which may not need it.
        for node in program.graph.nodes:
            schema = getattr(node.target, "_schema", None)
            if schema and schema.is_mutable:
                raise
    kinds = [spec.kind.name for spec in program.graph_signature.output_specs]
    if set(kinds) - {"USER_OUTPUT"}:  # It would also return the buffers that it writes to.
        output = list(program.graph.nodes)[-1]
        kept = [value for value, kind in zip(output.args[0], kinds) if kind == "USER_OUTPUT"]
        output.args = (tuple(kept),)
    return program


def from_torch(program: Any) -> Any:
    from iree.compiler.extras.fx_importer import FxImporter

    # The importer looks for all buffers in the state dict.
    for name in program.graph_signature.non_persistent_buffers:
        program.state_dict[name] = program.constants[name]
    importer = FxImporter(context=new_context())
    importer.import_frozen_program(program)
    return importer.module_op
