"""Small TFLite models: each builtin operator with its options, and short quantized chains.

A template asks its `Sketch` for each choice, as those of `generated` do. `recipes` has a template
for each operator, and `chains` those for several. Their files are written directly, so no converter
folds or rewrites them. `converted` adds networks from the real converter.

No recurrent model is quantized. Builtins that no runtime runs from a file, such as DELEGATE, have
no model.
"""
