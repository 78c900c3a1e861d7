"""The files of a small real compiler, with C sources, a careless Makefile and a pytest suite.

Each fault has a model or a test file of its own, so no job ever has two faults.
"""

from dataclasses import dataclass
from importlib import metadata

# By fault, the operator of the model that it breaks.
NATIVE_FAULTS = {
    "unlisted header": "Relu",
    "generated file": "Abs",
    "source in a wildcard": "Neg",
    "optional file": "Floor",
    "Python": "Ceil",
}
MACHINES_OPERATOR = "Sign"  # The toolchain and the driver break this one.
OPERATORS = [*NATIVE_FAULTS.values(), MACHINES_OPERATOR]
# By fault, a part of the name of each test that it breaks.
SUITE_FAULTS = {
    "conftest": "tests/npu",
    "imported module": "test_fold",
    "broken import": "test_layout",
    "lost parameter": "test_targets",
    "ids with paths": "test_cases",
}
SUITE_PARTS = [*SUITE_FAULTS.values(), "test_spare"]

ADAPTER = """
import numpy as np
import toy
from zoowatch_probe.adapter import Adapter, Program
from zoowatch_probe.formats.cases import read_facts

class Toy(Adapter):
    module = "toy"

    def load(self, model):
        (operator,) = read_facts(model.case)["operators"]
        return operator

    def compile(self, module, runnable):
        return np.vectorize(toy.kernel(module), otypes=[np.float32])

    def bind(self, compiled, inputs, names):
        return Program(lambda: [compiled(*inputs)])
"""
# It lists no header, never makes gain.h again, and does not notice that a source is gone.
MAKEFILE = """
ARCH = npu
CFLAGS = -fPIC -DTUNED=$(shell test -f toy/$(ARCH)_tuned.py && echo 1 || echo 0)
toy/kernels.so: $(patsubst %.c,%.o,$(wildcard src/*.c))
\t$(CC) -shared -nostdlib -o $@ $^
src/b.o: src/gain.h
src/gain.h:
\tsed s/SPEC_// src/spec.h > $@
"""
A_C = """
#include "floor.h"
__attribute__((weak)) int Neg(void) { return 0; }
"""
B_C = """
#include <toolchain.h>
#include "floor.h"
#include "gain.h"
int Relu(void) { return FLOOR; }
int Abs(void) { return GAIN; }
int Floor(void) { return TUNED; }
int Ceil(void) { return 0; }
int Sign(void) { return TOOLCHAIN; }
"""
KERNELS = """
import ctypes, math, os

EXACT = {"Relu": lambda x: max(x, 0), "Abs": abs, "Neg": lambda x: -x, "Floor": math.floor,
         "Ceil": math.ceil, "Sign": lambda x: (x > 0) - (x < 0)}

def kernel(operator):
    library = os.path.join(os.path.dirname(__file__), "kernels.so")
    error = getattr(ctypes.CDLL(library), operator)() if HAS_LIBRARY else 0
    if operator == "Ceil":
        error += PYTHON_ERROR
    if operator == "Sign":
        with open(os.environ["TOY_DRIVER"]) as driver:
            error += int(driver.read())
    return lambda x: EXACT[operator](float(x)) + error
"""
TESTS = {
    "tests/npu/conftest.py": "from toy import open_npu\n",
    "tests/npu/test_device.py": "def test_device(): pass\n",
    "tests/test_fold.py": "import passes\ndef test_fold(): assert passes.fold(2, 3) == 6\n",
    "tests/test_layout.py": "import layouts\ndef test_layout(): pass\n",
    "tests/test_targets.py": """
import pytest, toy
@pytest.mark.parametrize("target", toy.TARGETS)
def test_on(target): pass
""",
    "tests/test_cases.py": """
import glob, os, pytest, toy
@pytest.mark.parametrize("path", glob.glob(os.path.join(os.path.dirname(__file__), "cases", "*")))
def test_case(path): assert toy.ANSWER == int(open(path).read())
""",
}


@dataclass(frozen=True)
class Toy:
    """One revision. Each number counts the harmless edits of one kind."""

    is_native: bool
    suite: frozenset  # the parts that it has, if any
    faults: frozenset = frozenset()
    comments_in_a: int = 0
    comments_in_b: int = 0
    comments_in_python: int = 0
    docs: int = 0
    notes: int = 0  # An odd number adds a file, and an even one removes it.
    spare_tests: int = 1

    def files(self):
        files = {
            ".gitignore": "__pycache__\n*.o\n*.so\ngain.h\n/data\n",
            "README.md": f"Edition {self.docs}\n",
            "ci/adapter.py": ADAPTER,
            "toy/__init__.py": self._package(),
        }
        if self.notes % 2:
            files["docs/notes.md"] = "Notes\n"
        if self.is_native:
            files |= self._native_files()
        if self.suite:
            files |= self._suite_files()
        return files

    def native_inputs(self):
        """What is equal for two commits if one may have the other's build."""
        native = self._native_files() if self.is_native else {}
        return frozenset(self.files()), frozenset(native.items())

    def _has(self, fault):
        return int(fault in self.faults)

    def _package(self):
        lines = [
            f"# Edition {self.comments_in_python}",
            f"HAS_LIBRARY = {self.is_native}",
            f"PYTHON_ERROR = {self._has('Python')}",
            f"ANSWER = {6 + self._has('ids with paths')}",
            "TARGETS = ['cpu']" if self._has("lost parameter") else "TARGETS = ['cpu', 'gpu']",
            "" if self._has("conftest") else "def open_npu(): pass",
        ]
        return "\n".join(lines) + KERNELS

    def _native_files(self):
        files = {
            "Makefile": MAKEFILE,
            "src/a.c": f"/* Edition {self.comments_in_a} */{A_C}",
            "src/b.c": f"/* Edition {self.comments_in_b} */{B_C}",
            "src/floor.h": f"#define FLOOR {self._has('unlisted header')}\n",
            "src/spec.h": f"#define SPEC_GAIN {self._has('generated file')}\n",
        }
        if self._has("source in a wildcard"):
            files["src/fast.c"] = "int Neg(void) { return 1; }\n"
        if self._has("optional file"):
            files["toy/npu_tuned.py"] = "# Its presence turns tuning on.\n"
        return files

    def _suite_files(self):
        operator = "+" if self._has("imported module") else "*"
        files = {
            "pytest.ini": "[pytest]\npythonpath = .\n",
            "tests/cases/a.txt": "6\n",
            "passes.py": f"def fold(a, b): return a {operator} b\n",
            "layouts.py": "from toy import not_there\n" if self._has("broken import") else "",
        }
        for name, text in TESTS.items():
            if any(part in name for part in self.suite):
                files[name] = text
        if self.spare_tests:
            tests = [f"def test_{number}(): pass\n" for number in range(self.spare_tests)]
            files["tests/test_spare.py"] = "".join(tests)
        return files


def config(toy, models, driver):
    return f"""
[compilers.toy]
runner = "ci/adapter.py:Toy"
repo = "."
requires = ["numpy=={metadata.version("numpy")}"]
build = {["make -s"] if toy.is_native else []}
env = {{ PYTHONPATH = "{{checkout}}", TOY_DRIVER = "{driver}" }}
[watch]
follow = "toy@git:main"
models = {models}
[latency]
confirm = false
"""
