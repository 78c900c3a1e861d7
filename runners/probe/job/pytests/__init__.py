"""Real pytest, inside a build. Only `plugins` and `session_end` import it, as a build may lack it.

If a change could alter a test's verdict, bump `_PYTEST_VERSION` in zoo/models/model.py.
"""
