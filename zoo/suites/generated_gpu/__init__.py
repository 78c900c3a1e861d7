"""The `generated-gpu` suite: the kernels that GPU schedules match, at the sizes of real networks.

A schedule picks its path by a kernel's loops, sizes and dtype, and by what is fused after it. Those
are the choices here. Weights are inputs, so the files stay small. The models are only compiled.
"""
