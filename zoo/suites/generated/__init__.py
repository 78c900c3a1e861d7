"""The `generated` suite.

A template builds a `Sketch`, and asks it for each choice that it could make otherwise. `choices.py`
decides which combinations become models, and `forms.py` adds the choices that any graph has.
"""
