"""Repositories whose package has releases: a made-up compiler, and the Python of a real TVM."""

import json
import shutil
from importlib import metadata

from tests.support.history import TINY, Repo, save_models
from tests.support.wheels import write_wheel

PACKAGE = "zoowatch-tests-madec"
MODELS = ["relu.onnx", "tanh.onnx", "exp.onnx", "abs.onnx"]
FRONTEND = "python/madec/frontend.py"
BACKEND = "python/madec/backend.py"

# Its "library" is a table of kernels, which only a release has.
_KERNELS = {"relu": "np.maximum(x, 0)", "tanh": "np.tanh(x)", "exp": "np.exp(x)", "abs": "abs(x)"}
_LOADER = """
import json, pathlib
LIBRARY = json.loads((pathlib.Path(__file__).parent / "lib/kernels.json").read_text())
if LIBRARY["abi"] != {abi}:
    raise ImportError("The library has another ABI.")
from madec import _version, backend, frontend
"""
_BACKEND = """
import numpy as np
import madec

def build(ir):
    {statement}
    if ir not in madec.LIBRARY:
        raise LookupError(f"The library has no kernel {{ir}}.")
    return eval("lambda x: " + madec.LIBRARY[ir], {{"np": np}})
"""
_ADAPTER = f"""
import numpy as np
from zoowatch_probe.adapter import Adapter, Program
from zoowatch_probe.formats.cases import read_facts

class Madec(Adapter):
    module = "madec"
    package = "{PACKAGE}"
    frontends = (("onnx", "frontend.py"), ("tflite", "lite.py"))
    lacking_native = ("has no kernel",)

    @classmethod
    def trusted_checkers(cls):
        import madec
        return [] if hasattr(madec, "UNCHECKED") else ["madec"]

    def load(self, model):
        import madec
        (operator,) = read_facts(model.case)["operators"]
        return madec.frontend.convert(operator.lower())

    def imported_ir(self, module):
        return module.encode()

    def compile(self, module, runnable):
        import madec
        return madec.backend.build(module)

    def bind(self, compiled, inputs, names):
        return Program(lambda: [compiled(*inputs)])

    def sample(self):
        return "abs", [np.float32([-1])], [np.float32([1])]
"""


def loader(abi):
    return {"python/madec/__init__.py": _LOADER.format(abi=abi)}


def frontend(statement="pass", before=""):
    """The frontend, which runs `statement` for each `operator`."""
    return {FRONTEND: f"{before}\ndef convert(operator):\n    {statement}\n    return operator\n"}


def backend(statement="pass"):
    """The backend, which runs `statement` for each `ir`."""
    return {BACKEND: _BACKEND.format(statement=statement)}


def release(project, version, abi):
    sources = loader(abi) | frontend() | backend() | {"python/madec/table.txt": "old"}
    files = {path.removeprefix("python/"): text for path, text in sources.items()}
    files["madec/_version.py"] = f"VERSION = '{version}'"
    files["madec/lib/kernels.json"] = json.dumps(_KERNELS | {"abi": abi})
    write_wheel(project.folder / "wheels", PACKAGE, version, files)


def madec_repo(project, libraries="1.0"):
    """A repository whose commit "start" is as the release 1.0, with a config that watches it."""
    release(project, "1.0", abi=1)
    project.env = {"PIP_FIND_LINKS": str(project.folder / "wheels")}
    project.write("adapter/madec_adapter.py", _ADAPTER)
    config = f"""
        watch = {{ follow = "madec@git:main", models = {MODELS} }}
        [compilers.madec]
        runner = "adapter/madec_adapter.py:Madec"
        requires = ["{TINY.requires}"]
        repo = "madec"
        libraries = "{libraries}"
    """
    project.write("zoowatch.toml", config)
    save_models(project.folder, "Relu", "Tanh", "Exp", "Abs")
    repo = Repo(project.folder / "madec")
    others = {"python/madec/table.txt": "old", "src/core/kernels.c": "// first"}
    repo.commit("start", loader(1) | frontend() | backend() | others)
    return repo


def tvm_repo(project):
    """A repository whose commit "start" has the Python of the installed TVM."""
    installed = metadata.distribution("apache-tvm")
    repo = Repo(project.folder / "tvm")
    for file in installed.files:
        if file.parts[0] == "tvm" and file.suffix == ".py" and file.parts[1] != "3rdparty":
            copy = repo.folder / "python" / file
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.locate(), copy)
    repo.git("add", ".")
    repo.commit("start", {})
    config = f'[compilers.tvm]\nrepo = "tvm"\nlibraries = "{installed.version}"\n'
    project.write("zoowatch.toml", config)
    return repo
