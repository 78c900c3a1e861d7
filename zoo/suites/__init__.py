"""The generators of the built-in suites, which `zoo/models/suites.py` lists.

A generator writes models into the folder that it is given, and returns their settings by name.
One that takes a `prefix` may leave out the models whose names do not start with it.
Models are known by their content, so a generator must go on writing the same bytes: keep the order
of its random draws, the names of its nodes, and the names that its seeds come from.

A probe loads this package by its path, in an interpreter that may lack zoowatch. So these modules
import each other relatively, and nothing else of ours but `zoowatch_probe`.
"""
