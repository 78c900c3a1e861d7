"""Which of git's rewrites keep a change the same one."""

import subprocess

from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.sweep.patches import read_patch
from zoowatch.zoo.records.patches import Patch


def test_a_rebase_a_squash_and_an_amended_commit_bring_a_patch_and_another_edit_does_not(tmp_path):
    def git(*arguments):
        author = ["-c", "user.name=dev", "-c", "user.email=dev@example.invalid"]
        command = ["git", "-C", tmp_path, *author, *arguments]
        return subprocess.check_output(command, text=True).strip()

    def commit(parent, subject, **files):
        git("checkout", "--quiet", "--detach", parent)
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        git("add", "--all")
        git("commit", "--quiet", "--date=2020-01-01T00:00:00Z", "-m", subject)
        new = git("rev-parse", "HEAD")
        return Patch(parent, new, *read_patch(Repository(str(tmp_path)), parent, new))

    git("init", "--quiet")
    git("commit", "--quiet", "--allow-empty", "-m", "Root")
    start = commit(git("rev-parse", "HEAD"), "Start", relu=b"a\nmax\n", table=b"\0a").new
    later = commit(start, "Later", relu=b"above\na\nmax\n").new
    original = commit(start, "Tune", relu=b"a\nmax + \xff\n")

    assert commit(later, "Tune (#2)", relu=b"above\na\nmax + \xff\n", notes=b"x").brings(original)
    assert commit(start, "Tune", relu=b"a\nmax + 1\n").brings(original)
    assert not commit(start, "Other", relu=b"a\nmax + 1\n").brings(original)
    assert not commit(start, "Elsewhere", relu=b"a\n", abs=b"max + \xff\n").brings(original)
    binary = commit(start, "Table", table=b"\0b")
    assert commit(later, "Table (#3)", table=b"\0b").brings(binary)
    assert not commit(later, "Another table", table=b"\0c").brings(binary)
