"""PyTorch models, called eagerly: exported programs, TorchScript, and builders' modules."""

from __future__ import annotations

import contextlib
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any, Callable

import numpy as np
import torch
from torch.utils import _pytree as pytree

from zoowatch_probe.formats.cases import Value, are_identical, dtype_named
from zoowatch_probe.formats.frameworks import load_torch, torch_operator_name
from zoowatch_probe.formats.reader import Builder, Input, NoReference, Reader, Rejected, Unreadable
from zoowatch_probe.formats.stand_ins import name_of, stand_in
from zoowatch_probe.formats.torch_outputs import outputs_in
from zoowatch_probe.outputs.noise import HALVES
from zoowatch_probe.references.torch_noise import (
    FLOAT_DTYPES,
    HALF_DTYPES,
    Noise,
    Widening,
    dtype_name,
)


def to_torch(value: Value) -> Any:
    if name_of(value.dtype) == "bfloat16":
        return torch.from_numpy(value.astype(np.float32)).bfloat16()
    return torch.from_numpy(np.array(value))  # A copy: a model may write to its input.


def from_torch(tensor: Any, stand_ins: bool = False) -> Value:
    """Return `tensor` as an array. With `stand_ins`, that needs only NumPy."""
    tensor = tensor.detach()
    if tensor.dtype == torch.bfloat16:
        widened = tensor.float().numpy()
        if stand_ins:
            return widened.view(stand_in("bfloat16"))
        return widened.astype(dtype_named("bfloat16"))
    if tensor.is_quantized:
        return tensor.int_repr().numpy()
    return tensor.numpy()


def _open(path: Path, model_format: str) -> Any:
    try:
        return load_torch(path, model_format)
    except Exception as error:
        if model_format == "torch" and _holds_exported_program(path):
            # Another version may know its schema, or its operators.
            raise NoReference(f"PyTorch {torch.__version__} cannot read the file") from error
        how = "torch.export.save" if model_format == "torch" else "torch.jit.save"
        raise Unreadable(
            f"PyTorch {torch.__version__} cannot read the file: {str(error).splitlines()[0]} "
            f"It must be whole, and made by {how}; a checkpoint needs a builder."
        ) from error


def _holds_exported_program(path: Path) -> bool:
    """Say whether the archive at `path` is whole, and has a graph in any version's layout."""
    graphs = ("/models/model.json", "serialized_exported_program.json")
    try:
        with zipfile.ZipFile(path) as archive:
            has_graph = any(name.endswith(graphs) for name in archive.namelist())
            return has_graph and archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error):
        return False


def built_module(builder: Builder) -> tuple[Any, list[Any]]:
    """Call `builder` with a fixed seed, and return its module and its example inputs."""
    torch.manual_seed(0)
    built = builder()
    if not (isinstance(built, tuple) and len(built) == 2 and isinstance(built[0], torch.nn.Module)):
        raise TypeError("a PyTorch builder must return (module, example inputs)")
    module, examples = built
    return module.eval(), pytree.tree_leaves(examples)


def state_of(module: Any) -> list[Any]:
    """List the parameters and buffers of `module` that are plain floats, and so may be drawn."""
    state = []
    for tensor in [*module.parameters(), *module.buffers()]:
        is_plain = type(tensor.data) is torch.Tensor and tensor.layout == torch.strided
        if is_plain and tensor.dtype in FLOAT_DTYPES:
            state.append(tensor)
    return state


def buffer_restorer(module: Any) -> Callable[[], None]:
    """Return a function that puts the buffers of `module` back to what they hold now.

    A model may write to its buffers, and every run that is compared must start from the same
    values.
    """
    saved = []
    for owner in module.modules():
        for name, buffer in owner.named_buffers(recurse=False):
            if type(buffer) is torch.Tensor and buffer.is_contiguous() and not buffer.is_quantized:
                saved.append((owner, name, buffer, buffer.clone()))

    def restore() -> None:
        for owner, name, buffer, values in saved:
            buffer.data.copy_(values)
            if getattr(owner, name) is not buffer:
                setattr(owner, name, buffer)

    return restore


def _halves(values: Any) -> list[Any]:
    """List the 16-bit float tensors among `values`.

    A model may compute in 16 bits, even where no weight or output shows it.
    """
    tensors = filter(torch.is_tensor, pytree.tree_leaves(values))
    return [tensor for tensor in tensors if tensor.dtype in HALF_DTYPES]


class _HalvesSeen(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Keeps one tensor of each 16-bit float dtype that a function takes or returns."""

    def __init__(self) -> None:
        super().__init__()
        self.by_dtype: dict[Any, Any] = {}

    def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = call(*args, **kwargs or {})
        self.by_dtype.update({tensor.dtype: tensor for tensor in _halves([args, result])})
        return result


class TorchReader(Reader):
    module: Any
    returns_objects: bool = False  # such as a cache, which no exported file can describe

    def _describe(self, operators: set[str], tensors: list[Any]) -> None:
        self.operators = sorted(operators)
        self.dtypes = sorted(
            {dtype_name(tensor.dtype) for tensor in tensors if torch.is_tensor(tensor)}
        )
        self.quantized = any("quantize" in name.lower() for name in operators)
        self.output_steps = []
        self._restore = buffer_restorer(self.module)
        self._noise = Noise()

    def _keep_example(self, tensors: list[Any]) -> None:
        names = [spec.name for spec in self.inputs]
        self.examples = [dict(zip(names, map(from_torch, tensors)))]

    def _call(self, tensors: list[Any]) -> Any:
        return self.module(*tensors)

    def run(self, inputs: list[Value]) -> list[Value]:
        try:
            return [output.copy() for output in self._outputs(inputs)]  # One may be a buffer.
        finally:
            self._restore()

    def run_precisely(self, inputs: list[Value]) -> list[Value] | None:
        if not set(HALVES) & set(self.dtypes):
            return None
        return self._run_in(Widening(), inputs)

    def run_with_noise(self, inputs: list[Value]) -> list[Value]:
        if self.quantized:
            return super().run_with_noise(inputs)
        return self._run_in(self._noise, inputs)

    def _run_in(self, mode: Any, inputs: list[Value]) -> list[Value]:
        try:
            return [output.copy() for output in self._outputs(inputs, mode)]
        except Exception as error:
            raise NoReference("PyTorch cannot run the model in that mode") from error
        finally:
            self._restore()

    def _outputs(self, inputs: list[Value], mode: Any = None) -> list[Value]:
        tensors = list(map(to_torch, inputs))
        in_mode = mode or contextlib.nullcontext()
        try:
            with torch.no_grad(), torch.jit.optimized_execution(False), in_mode:
                outputs = self._call(tensors)
        except NotImplementedError as error:
            raise NoReference(f"PyTorch cannot run the model ({error})") from error
        except (RuntimeError, IndexError, AssertionError, ValueError) as error:
            raise Rejected(
                f"PyTorch rejects the model: {str(error).strip().splitlines()[-1:]}"
            ) from error
        leaves = outputs_in(outputs)
        if not all(map(torch.is_tensor, leaves)):
            raise NoReference("the model returns something other than tensors")
        self.output_steps = [None] * len(leaves)
        if not mode and not are_identical(list(map(from_torch, tensors)), inputs):
            self.writes_inputs = True
        return list(map(from_torch, leaves))

    def is_random(self, inputs: list[Value]) -> bool:
        try:
            outputs = zip(self.run(inputs), self.run(inputs))
        except (NoReference, Rejected):
            return False
        return any(one.tobytes() != other.tobytes() for one, other in outputs)


class ExportedReader(TorchReader):
    def __init__(self, path: Path, builder: Builder | None = None) -> None:
        self._program = program = _open(path, "torch")
        self.module = program.module()
        placeholders = {}
        operators = set()
        values = []
        for node in program.graph.nodes:
            values.append(node.meta.get("val"))
            if node.op == "placeholder":
                placeholders[node.name] = node.meta.get("val")
            elif node.op == "call_function":
                operators.add(torch_operator_name(node.target))
        self.inputs = []
        for name in dict.fromkeys(program.graph_signature.user_inputs):
            self.inputs.append(_exported_input(str(name), placeholders.get(name)))
        self._describe(operators, [*placeholders.values(), *_halves(values)])
        self.output_steps = [None] * len(program.graph_signature.user_outputs)
        saved = pytree.tree_leaves(program.example_inputs)
        if len(saved) == len(self.inputs) and all(map(torch.is_tensor, saved)):
            self._keep_example(saved)

    def _call(self, tensors: list[Any]) -> Any:
        arguments, keywords = pytree.tree_unflatten(tensors, self._program.call_spec.in_spec)
        return self.module(*arguments, **keywords)


def _exported_input(name: str, value: Any) -> Input:
    if not torch.is_tensor(value):
        return Input(name, None, None)
    shape = [dim if isinstance(dim, int) else str(dim) for dim in value.shape]
    return Input(name, dtype_named(dtype_name(value.dtype)), shape)


class TorchScriptReader(TorchReader):
    def __init__(self, path: Path, builder: Builder | None = None) -> None:
        self.module = _open(path, "torchscript")
        # Only a traced file has the shapes that it was traced with.
        shaped = torch.jit.load(str(path), map_location="cpu", _restore_shapes=True)
        names = [argument.name for argument in self.module.forward.schema.arguments[1:]]
        self.inputs = []
        for name, value in zip(names, list(shaped.graph.inputs())[1:]):
            kind = value.type()
            if not isinstance(kind, torch.TensorType):
                self.inputs.append(Input(name, None, None))
            elif kind.sizes() is None:
                self.inputs.append(Input(name, np.dtype("float32"), None, any_dtype=True))
            else:
                self.inputs.append(Input(name, dtype_named(dtype_name(kind.dtype())), kind.sizes()))
        operators = re.findall(r"\b(?:aten|quantized)::\w+", str(self.module.inlined_graph))
        self._describe(set(operators), list(self.module.state_dict().values()))


class ModuleReader(TorchReader):
    def __init__(self, path: Path, builder: Builder | None = None) -> None:
        assert builder
        self.module, examples = built_module(builder)
        self.weights = list(map(from_torch, state_of(self.module)))
        arrays = list(map(from_torch, examples))
        self.inputs = []
        for index, array in enumerate(arrays):
            self.inputs.append(Input(f"input{index}", array.dtype, list(array.shape)))
        self._keep_example(examples)
        restore = buffer_restorer(self.module)
        # If it fails, `run` says so.
        with contextlib.suppress(Exception), torch.no_grad(), _HalvesSeen() as seen:
            result = self.module(*map(to_torch, arrays))
            self.returns_objects = not torch.is_tensor(result) and not _is_flat(result)
        restore()
        tensors = [*self.module.state_dict().values(), *seen.by_dtype.values()]
        self._describe(layer_kinds(self.module), tensors)


def layer_kinds(module: Any) -> set[str]:
    return {type(layer).__name__ for layer in module.modules() if not list(layer.children())}


def _is_flat(result: Any) -> bool:
    return type(result) in (tuple, list) and all(map(torch.is_tensor, result))
