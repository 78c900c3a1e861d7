import compileall
import subprocess
import sys

from zoowatch.runners.builds.packages.bytecode import link_known_bytecode

PACKAGE = "lib/python3/site-packages/acme"


def test_a_new_environment_gets_the_bytecode_of_the_very_same_files_only(tmp_path):
    old, new = tmp_path / "old" / PACKAGE, tmp_path / "new" / PACKAGE
    for folder in (old, new):
        (folder / "inner").mkdir(parents=True)
        (folder / "edited.py").write_text(f"WHERE = '{folder.parents[3].name}'")
    for name in ("__init__.py", "inner/same.py"):
        (old / name).write_text("def where(): return where.__code__.co_filename")
        (new / name).hardlink_to(old / name)
    compileall.compile_dir(old, quiet=1)

    link_known_bytecode(tmp_path / "new")
    linked = sorted(new.rglob("*.pyc"))
    assert [file.name.partition(".")[0] for file in linked] == ["__init__", "same"]
    code = "from acme import edited; from acme.inner import same; print(edited.WHERE, same.where())"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=new.parent, text=True)
    assert said == f"new {new}/inner/same.py\n"
    assert all(file.samefile(old / file.relative_to(new)) for file in linked)  # None was stale.
