"""The second reference for ONNX: onnx's own evaluator, with some operators written from the spec.

An operator is here because onnx's evaluator lacks it, or because either reference gets it wrong.
Write it from the text of its schema, and never from what a runtime returns. A mistake in one only
leaves values uncompared, unless the operator is in `cross_check.SPEC_DECIDES`.
"""
