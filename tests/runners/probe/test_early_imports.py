import importlib
import sys

import pytest

from zoowatch_probe.server.early_imports import import_ahead


def test_a_job_meets_the_error_of_the_first_import_and_not_of_a_second(tmp_path, monkeypatch):
    (tmp_path / "made_registry.py").write_text("NAMES = []")
    (tmp_path / "made_intrinsics.py").write_text(
        "from made_registry import NAMES\n"
        "assert not NAMES, 'already registered'\n"
        "NAMES.append('x')\n"
        "raise TypeError('the real cause')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    import_ahead(["made_intrinsics"])
    with pytest.raises(TypeError, match="the real cause"):
        importlib.import_module("made_intrinsics")
