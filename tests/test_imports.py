"""The import rules of docs/architecture.md. Imports inside functions count too."""

import ast
import sys

import pytest

from tests.support.project import ROOT

COMPILERS = {"tvm", "tvm_ffi", "tensorflow", "keras", "onnxruntime", "pyarmnn", "torch"}
FRONTENDS = {"onnx", "tflite", "google", "flatbuffers", "transformers", "twin_networks"}
# By folder, what it must not import.
FORBIDDEN = {
    "zoo": {"runners", "dashboard", "ray", "streamlit", *COMPILERS},
    "zoo/analysis": {"zoo.store", "duckdb", "subprocess"},
    "runners": {"dashboard", "streamlit", *COMPILERS},
    "dashboard": {"runners", "ray", "duckdb", *COMPILERS}
    | {f"zoo.store.{writer}" for writer in ("recorder", "ingest", "pruning", "spool")},
}
PROBE = ROOT / "runners/probe"


def imports_of(file, **options):
    names = set()
    for node in ast.walk(ast.parse(file.read_text(), **options)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not file.parents[node.level - 1].is_relative_to(
            PROBE
        ):
            names.add("runners")
    return names


def breaches(folder, banned):
    files = [file for file in (ROOT / folder).rglob("*.py") if not file.is_relative_to(PROBE)]
    assert files
    return [
        (str(file.relative_to(ROOT)), name)
        for file in files
        for name in imports_of(file)
        if any(f"{name}.".startswith(f"{each}.") for each in banned)
    ]


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_each_layer_keeps_to_itself(folder):
    assert breaches(folder, FORBIDDEN[folder]) == []


def test_only_the_cluster_knows_ray_and_only_the_commands_know_the_terminal():
    for package, home in [("ray", "runners/cluster/"), ("runners.cli", "runners/cli/")]:
        users = [file for file, _ in breaches("runners", {package})]
        assert users and all(file.startswith(home) for file in users)


def test_the_driver_takes_no_compiler_in_with_a_part_of_the_probe():
    waiting = {name for _, name in breaches("runners", {"runners.probe"})}
    files = {
        (ROOT / name.rpartition(".")[0].replace(".", "/")).with_suffix(".py") for name in waiting
    }
    for file in files:
        top = [node for node in ast.parse(file.read_text()).body if isinstance(node, ast.Import)]
        assert not {alias.name for node in top for alias in node.names} & COMPILERS, file


def test_the_probe_is_python_38_and_imports_nothing_else_of_ours():
    allowed = {"numpy", "ml_dtypes", *COMPILERS, *FRONTENDS, *sys.stdlib_module_names}
    for file in PROBE.rglob("*.py"):
        imported = {name.partition(".")[0] for name in imports_of(file, feature_version=(3, 8))}
        assert imported <= allowed, file
