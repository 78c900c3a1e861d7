"""Validates a model, makes its inputs and computes its expected outputs.

Cases and conversions are cached. After a change to what they hold, bump `_REFERENCE_VERSION` or
`_CONVERSION_VERSION` in zoo/models/formats.py. If no result can change, bump `CASE_VERSION` in
runners/sweep/references.py instead.
"""
