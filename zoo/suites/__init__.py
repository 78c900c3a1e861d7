"""The generators of the built-in suites. Each module's `generate(folder)` writes a part of one.

A probe loads this package by its path, in an interpreter that may lack zoowatch. So these modules
import each other relatively, and nothing else of ours but `zoowatch_probe`.
"""
