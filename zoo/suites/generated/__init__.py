"""The `generated` suite.

A template builds a `Sketch`, and asks it for each choice that it could make otherwise. `choices.py`
decides which combinations become models, and `forms.py` adds the choices that any graph has. The
templates are in `recipes/`, `microsoft/`, `patterns/` and `pairs.py`, and they all call their
sketch `s`. `core.py` picks the models of `generated-core`.

A model is known by its content, and nodes and constants are numbered as they are added. So
reordering two steps of a template changes its models, and loses their stored results.
"""
