import platform

from zoowatch.runners.host.machine import this_machine
from zoowatch.zoo.records.machines import what_differs


def test_a_machine_is_described_by_the_programs_that_it_has(tmp_path, monkeypatch):
    def install(name, output):
        (tmp_path / name).write_text(f"#!/bin/sh\nprintf '{output}'")
        (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.delenv("CXX", raising=False)
    install("cc", r"cc 12\nCopyright\n")
    install("dpkg-query", r"llvm 17\nvim 9\n")
    old = this_machine.__wrapped__()
    assert (old.kernel, old.c_compiler, old.cxx_compiler) == (platform.release(), "cc 12", None)
    assert what_differs(old, this_machine.__wrapped__()).startswith("Nothing that zoowatch records")
    install("cc", r"cc 13\n")
    install("dpkg-query", r"llvm 18\nvim 9\n")
    new = this_machine.__wrapped__()
    assert new.id != old.id and what_differs(old, new) == (
        "What differs: C compiler cc 12 → cc 13. System packages that differ: llvm 17 → 18."
    )
