import ast
import sys

import pytest

from runners.processes import PROBE

FILES = sorted(PROBE.parent.rglob("*.py"))
OUTSIDE = {
    "numpy",
    "ml_dtypes",
    "tvm",
    "tvm_ffi",
    "onnx",
    "onnxruntime",
    "tflite",
    "tensorflow",
    "keras",
    "google",
    "pyarmnn",
    "torch",
    "transformers",
    "twin_networks",
    "flatbuffers",
}


@pytest.mark.parametrize("file", FILES, ids=lambda file: str(file.relative_to(PROBE.parent)))
def test_the_probe_is_python_38_and_imports_nothing_else_of_ours(file):
    imported = set()
    for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 8))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module)
    assert {name.partition(".")[0] for name in imported} <= OUTSIDE | sys.stdlib_module_names
