"""The `modern` suite: small networks of today, as real exporters and quantizers write them.

A .pt2 file holds the names of its network's classes and their modules. Renaming or moving one
makes new models, with no stored results.
"""
