"""The adapter for IREE. It imports in this process, and compiles in one of iree-compile."""

from __future__ import annotations

import importlib
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import iree.runtime
import numpy as np
from iree.compiler import CompilerToolError, ir

from zoowatch_probe.adapter import (
    FailedAssertion,
    Failure,
    GpuCode,
    Missing,
    ModelFile,
    Program,
    Reach,
    Skip,
)
from zoowatch_probe.adapters.iree import frontends, runtime
from zoowatch_probe.adapters.iree.checks import Checks, fault_of
from zoowatch_probe.adapters.iree.compiling import Compilation
from zoowatch_probe.adapters.iree.errors import CompileFailed, errors_in, failure_of
from zoowatch_probe.adapters.iree.flags import RUNNABLE
from zoowatch_probe.adapters.iree.gpu_code import GPU_FOLDER, gpu_code_in
from zoowatch_probe.adapters.iree.manifest import Manifest
from zoowatch_probe.adapters.iree.passes import VERIFIER, Run
from zoowatch_probe.adapters.iree.process import phases
from zoowatch_probe.adapters.iree.signatures import (
    Signature,
    keep_only,
    public_functions,
    signature_of,
)
from zoowatch_probe.adapters.iree.verifier import SAMPLE, verifies
from zoowatch_probe.facts import Stage, Wrong
from zoowatch_probe.formats.cases import Value, dtype_named
from zoowatch_probe.formats.frameworks import load_torch
from zoowatch_probe.formats.mlir_types import Tensor, tensor_of
from zoowatch_probe.formats.onnx_files import load_onnx
from zoowatch_probe.formats.reader import Input
from zoowatch_probe.protocol import Description, Facts, PipelineOptions
from zoowatch_probe.server.threads import allowed_threads
from zoowatch_probe.trace import Inspection, Trace, fingerprint_of

_FOLDER = Path("iree-job").absolute()
_SOURCE = _FOLDER / "model.mlir"
_WEIGHTS = re.compile(r'"0x[0-9A-F]{256,}"')
_DIAGNOSTIC = re.compile(r"^error: (?:.*?:\d+:\d+: |unknown: |\S+: )?(.+)", re.MULTILINE)


class Compiled(NamedTuple):
    loaded: runtime.Loaded | None
    signature: Signature | None


class IreeAdapter(Manifest):
    formats = ("onnx", "mlir", "torch")
    takes_flags = True

    def __init__(self, trace: Trace, target: str) -> None:
        super().__init__(trace, target)
        self._flags: list[str] = []
        self._compilation: Compilation | None = None
        self._code: bytes | None = None
        self._checks: Checks | None = None  # Only MLIR text can have any.
        shutil.rmtree(_FOLDER, ignore_errors=True)
        _FOLDER.mkdir()

    @classmethod
    def describe(cls) -> Description:
        about = super().describe()
        with suppress(ImportError):  # A build tree has none.
            about["version"] = importlib.import_module("iree.compiler.version").VERSION
        return about

    @classmethod
    def trusted_checkers(cls) -> list[str]:
        return [VERIFIER] if verifies(()) else []

    @classmethod
    def preload(cls) -> None:
        with suppress(Exception):  # The job that needs one of these meets the error again.
            phases()
            cls.trusted_checkers()
            importlib.import_module("iree.compiler.extras.onnx_importer")
            importlib.import_module("onnx").defs.has("Add")  # It registers every operator.

    def reach(self) -> Reach:
        reach = super().reach()
        if self.target in RUNNABLE:
            return reach
        return Reach(Stage.CODEGEN, f"zoowatch only compiles for IREE's target {self.target}")

    def load(self, model: ModelFile) -> Signature | None:
        """Write `model` to a file as MLIR text, and return the signature of the function to run."""
        with self.trace.running(f"import_{model.format}", self._inspect_import):
            module = self._import(model)
            module.verify()
            entry = model.entry if model.format == "mlir" else None
            signature = signature_of(module, entry)
            if entry and not signature:
                raise Skip(f"The module has no public function @{entry}.")
            has_others = len(public_functions(module)) > 1
            if entry and has_others:
                keep_only(module, entry)
            elif signature and has_others:
                self.trace.notes.append("Of its public functions, only @main was tested.")
            if model.format == "mlir" and not has_others:
                _SOURCE.write_bytes(_text_of(model))
            else:
                with _SOURCE.open("wb") as file:
                    module.print(file=file, binary=True, assume_verified=True)
        if model.format == "mlir":
            self._checks = Checks()
        return signature

    def _import(self, model: ModelFile) -> Any:
        if model.format == "mlir":  # Bad syntax is an error, not a skip: another build may know it.
            return ir.Module.parse(_text_of(model), frontends.new_context()).operation
        try:
            importlib.import_module(model.format)
        except ImportError as error:
            raise Missing(
                f"The importer needs the package {model.format} in the build's interpreter, and "
                f"importing it failed: {error}. Install it there."
            ) from error
        if model.format == "onnx":
            return self._import_onnx(model)
        try:
            program = frontends.made_functional(load_torch(model.path, model.format))
        except Exception as error:
            raise Skip(f"The build's PyTorch cannot prepare the program: {error!r}") from error
        return frontends.from_torch(program)

    def _import_onnx(self, model: ModelFile) -> Any:
        too_large = importlib.import_module("google.protobuf.message").EncodeError
        if model.shapes:
            self.trace.send(Facts(frozen=True))
        try:
            return frontends.from_onnx(load_onnx(model.path), model.shapes)
        except too_large as error:  # In our shape inference, so IREE is not at fault.
            raise Skip("zoowatch cannot give IREE an ONNX model of 2 GiB or more.") from error

    def _inspect_import(self) -> Inspection:
        checks = dict.fromkeys(self.trusted_checkers(), "")
        return Inspection({**checks}, fingerprint_of(_SOURCE.read_bytes()), subject=_SOURCE)

    def transform(self, module: Any, pipeline: PipelineOptions) -> Any:
        flags = pipeline["flags"]
        self.trace.send(Facts(pipeline_passes=list(map(_as_in_a_bundle, flags))))
        self._flags = [flag for index, flag in enumerate(flags) if index not in pipeline["omit"]]
        return module

    def compile(self, module: Signature | None, runnable: bool) -> Compiled:
        self._compilation = Compilation(self.trace, _SOURCE, self.target, self._flags)
        self._code = self._compilation.run()
        loaded = None
        if runnable:
            loaded = runtime.Loaded(self._code, allowed_threads(), self._checks)
        return Compiled(loaded, signature=module)

    def generated_code(self) -> bytes | None:
        return self._code

    def gpu_code(self) -> list[GpuCode]:
        assert self._compilation
        if self.target in RUNNABLE or not self._compilation.has_kernels:
            return []
        if not any((_FOLDER / GPU_FOLDER).glob("*")):
            return [GpuCode("kernels that iree-compile did not dump", b"")]
        return list(map(GpuCode._make, gpu_code_in(_FOLDER / GPU_FOLDER)))

    def inputs_of(self, module: Signature | None) -> list[Input]:
        inputs = []
        for index, mlir_type in enumerate(_chosen(module).arguments):
            tensor = _tensor(mlir_type)
            inputs.append(Input(f"arg{index}", dtype_named(tensor.dtype), tensor.shape))
        return inputs

    def bind(self, compiled: Compiled, inputs: list[Value], names: list[str]) -> Program:
        signature = _chosen(compiled.signature)
        assert compiled.loaded
        result_dtypes = [_tensor(mlir_type).dtype for mlir_type in signature.results]
        argument_dtypes = [_tensor(mlir_type).dtype for mlir_type in signature.arguments]
        for dtype in argument_dtypes + result_dtypes:
            if iree.runtime.array_interop.map_dtype_to_element_type(dtype_named(dtype)) is None:
                raise Skip(f"This build's runtime cannot take or give a NumPy array of {dtype}.")
        function = compiled.loaded.functions[signature.function]
        arguments = compiled.loaded.on_device(inputs)

        def call() -> Any:
            results = function(*arguments)
            if self._checks:  # A test may change its globals, so only its first call must hold.
                self._checks.is_recording = False
            return results

        return Program(
            call=call,
            read=lambda results: runtime.on_host(results, result_dtypes),
            inputs=lambda: runtime.on_host(tuple(arguments), argument_dtypes),
        )

    def assertions(self) -> list[FailedAssertion | None]:
        if self._checks is None:
            return []
        verdicts = []
        for check in self._checks.reached:
            failure = None
            if fault := fault_of(check):
                detail = f"check.{check.operation}: {fault.detail}"
                failure = FailedAssertion(Wrong(fault.wrong), detail, fault.error)
            verdicts.append(failure)
        return verdicts

    def sample(self) -> tuple[Any, list[Value], list[Value]]:
        _SOURCE.write_text(SAMPLE)
        module = ir.Module.parse(SAMPLE, frontends.new_context()).operation
        return signature_of(module), [np.array([1, 2], "float32")], [np.array([2, 4], "float32")]

    def render(self, subject: Any) -> str:
        if isinstance(subject, Run):
            assert self._compilation
            subject = self._compilation.input_of(subject)
        if isinstance(subject, Path):
            subject = subject.read_text(errors="replace")
        return _WEIGHTS.sub('"0x..."', subject)

    def explain(self, error: BaseException) -> Failure:
        if isinstance(error, CompileFailed):
            return error.failure
        text = str(error)
        if isinstance(error, CompilerToolError):  # A script has run the compiler.
            code = re.search(r"Error code: (-?\d+)", text)
            status = int(code[1]) if code else 1
            printed = text.partition("Diagnostics:\n")[2].partition("\n\nInvoked with:")[0]
            return failure_of(status, errors_in(printed), printed)
        outcome, message = super().explain(error)
        # Its first line only says that there were errors.
        if isinstance(error, ir.MLIRError):
            diagnostics = _DIAGNOSTIC.findall(text)
            if diagnostics:
                message = "\n".join(diagnostics[:4])
        return Failure(outcome, message)


def _text_of(model: ModelFile) -> bytes:
    """Return the text of `model` without an editor's byte order mark, which MLIR refuses."""
    return model.path.read_text("utf-8-sig").encode()


def _as_in_a_bundle(flag: str) -> str:
    """Return `flag` with the absolute path of a file cut down to the file's name."""
    name, _, value = flag.partition("=")
    if value.startswith("/") and Path(value).is_file():
        return f"{name}={Path(value).name}"
    return flag


def _tensor(mlir_type: str) -> Tensor:
    if tensor := tensor_of(mlir_type):
        return tensor
    raise Skip(f"We cannot hand IREE a {mlir_type}, or read one back.")


def _chosen(signature: Signature | None) -> Signature:
    if signature is None:
        raise Skip(
            "We cannot tell which function to run. Name it @main, or make it the only public one."
        )
    return signature
