"""A made-up compiler whose frontend is Python, and its adapter. A model is one operator."""

ADAPTER = """
import importlib

import numpy as np

from zoowatch_probe.adapter import Adapter, Program
from zoowatch_probe.formats.cases import read_facts
from zoowatch_probe.trace import Inspection


class Made(Adapter):
    module = "{module}"
    code_areas = (("Frontend", "{frontend}"), ("Gone", "gone/*.py"))

    def load(self, model):
        (operator,) = read_facts(model.case)["operators"]
        frontend = importlib.import_module("{module}.{frontend}"[:-3].replace("/", "."))
        with self.trace.running("Import", lambda: Inspection({{}}, text)):
            text = frontend.convert(operator)
        return text

    def compile(self, module, runnable):
        return eval("lambda x: " + module, {{"np": np}})

    def bind(self, compiled, inputs, names):
        return Program(lambda: [compiled(*inputs)])
"""


def write_adapter(project, module, frontend):
    """Returns the `runner` of a compiler `module`, whose file `frontend` has `convert`."""
    text = ADAPTER.format(module=module, frontend=frontend)
    return f"{project.write('adapter/made_adapter.py', text)}:Made"
