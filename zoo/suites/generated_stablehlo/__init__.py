"""The `generated-stablehlo` suite: the test harnesses that jax ships, lowered to StableHLO.

XLA is one of the compilers under test, so the expected outputs are not its own. They come from
StableHLO's reference interpreter. Nothing is compiled here.
"""
