"""The `generated-stablehlo` suite: the test harnesses that jax ships, lowered to StableHLO.

XLA is one of the compilers under test, so the expected outputs are not its own. They come from
StableHLO's reference interpreter. Where that cannot run a model, it has none, and builds are
compared with each other. Nothing is compiled here, and no model has dynamic shapes.
"""
