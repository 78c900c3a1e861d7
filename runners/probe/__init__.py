"""The code that runs inside a build's interpreter.

It runs on Python 3.8 and later and imports nothing else of ours, so its imports are relative.
"""
