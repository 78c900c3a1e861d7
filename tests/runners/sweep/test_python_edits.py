import sys

import pytest

from zoowatch.runners.sweep.python_edits import edited_functions, edits_to
from zoowatch.zoo.store.inheriting import Edits
from zoowatch_probe.server.footprint import EVERYTHING
from zoowatch_probe.server.used_functions import function_id

OLD = '''
import os
LIMIT = 1
table = {"a": lambda: 2}

def helper(x: int, y=3):
    """Helps."""
    def inner(z=4):
        return z
    return 5

class Relu(Base):
    name = "relu"

    @classmethod
    def convert(cls):
        return 6

try:
    async def twice(): return 7
except ImportError:
    def twice(): return 8
'''


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("return 6", "return 6.0", {"Relu.convert"}),
        ("return 5", "import sys\n    return 5", {"helper"}),
        ("z=4", "z=0", {"helper"}),
        ("return z", "yield z", {"helper"}),
        ("return 5", "return lambda: (yield)", {"helper"}),
        ("return 7", "return 0", {"twice"}),
        ("return 8", "return 0", {"twice"}),
        ("LIMIT = 1", "# A comment.\n\nLIMIT = (1)", set()),
    ],
)
def test_an_edit_inside_a_body_is_that_of_the_outermost_function(old, new, names):
    assert edited_functions(OLD, OLD.replace(old, new)) == names


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import os", "import re"),
        ("LIMIT = 1", "LIMIT = True"),
        ("lambda: 2", "lambda: 0"),
        ("y=3", "y=0"),
        ("x: int", "x: str"),
        ("Helps.", "Helps. "),
        ("(Base)", "(Other)"),
        ('"relu"', '"abs"'),
        ("@classmethod", "@staticmethod"),
        ("async def", "def"),
        ("return 6", "yield 6"),
        ("z=4", "z=(yield)"),
        ("return 6", "return 6\n    def added(cls): pass"),
        ("return 6", "return ("),
        ("return 6", "nonlocal nothing"),
        ("return 6", "return '\0'"),
        ("return 6", "return '\udcff'"),
        ("\nimport os", "# coding: unknown\nimport os"),
    ],
)
def test_any_other_edit_is_to_the_whole_file(old, new):
    edited = OLD.replace(old, new)
    assert edited_functions(OLD, edited) is None
    assert edited_functions(edited, OLD) is None


def test_a_generic_function_is_a_part_of_its_module():
    assert edited_functions("def f[T](): return 1", "def f[T](): return 2") is None


def test_functions_are_told_apart_only_for_a_python_that_compiles_all_that_ours_does():
    old, new = {"a.py": OLD}.get, {"a.py": OLD.replace("return 5", "pass")}.get
    files, minor = ["a.py", "unreadable.py"], sys.version_info.minor
    assert edits_to(files, old, new, f"3.{minor}") == Edits(
        [*files, EVERYTHING], [EVERYTHING, "unreadable.py"], [function_id("a.py", "helper")]
    )
    assert edits_to(files, old, new, f"3.{minor - 1}").beyond_bodies == [EVERYTHING, *files]
