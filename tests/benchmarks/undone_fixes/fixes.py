"""Finds the fixes in a clone of TVM that can be taken off a release's Python, each alone.

A commit is a fix if its subject has a word such as "fix" or "crash", or if its message closes a bug
report. Beside tests/ and docs/, it may touch only python/. Nothing else chooses among them.
"""

import os
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

_FIX_WORDS = re.compile(r"\b(bug|hot)?fix|\bbug|crash|error|incorrect|wrong|regress", re.IGNORECASE)
_CLOSES_A_REPORT = re.compile(
    r"\b(fix(es|ed)?|close[sd]?|resolve[sd]?):? +(issue +)?(#|\S+/issues/)\d", re.IGNORECASE
)
_PACKAGE = "python/tvm/"
OTHER = "other"
# A file belongs to the first area that has a start of its path in the package.
AREAS = {
    "ONNX": ("relax/frontend/onnx/",),
    "PyTorch": ("relax/frontend/torch/",),
    "TFLite": ("relax/frontend/tflite/",),
    "GPU": ("s_tir/dlight/gpu/", "relax/backend/gpu_generic/", "topi/gpu/"),
    "lowering": ("relax/transform/legalize_ops/", "topi/"),
    OTHER: ("",),
}


@dataclass(frozen=True)
class Fix:
    commit: str
    subject: str
    patch: bytes  # of python/ alone
    sizes: dict[str, int]  # how many lines it changed, by each file's path in the package
    test_files: list[str]

    @property
    def name(self):
        return self.commit[:10]

    @property
    def area(self):
        """The area in which it changed the most lines."""
        lines = Counter()
        for file, size in self.sizes.items():
            lines[area_of(file)] += size
        return lines.most_common(1)[0][0]


def area_of(file):
    return next(area for area, starts in AREAS.items() if file.startswith(starts))


def git(clone, *arguments):
    return subprocess.run(["git", "-C", clone, *arguments], check=True, capture_output=True).stdout


def is_fix(message):
    subject = message.partition("\n")[0]
    if subject.startswith("Revert"):
        return False
    return bool(_FIX_WORDS.search(subject) or _CLOSES_A_REPORT.search(message))


def fixes_in(clone, tag, days, installed):
    """Returns the fixes of the `days` up to `tag` that come off the package in `installed`."""
    released = int(git(clone, "log", "-1", "--format=%ct", tag))
    since = f"--since=@{released - days * 86400}"
    log = git(clone, "log", "--no-merges", since, "--format=%H%n%B%x00", tag, "--", "python")
    fixes = []
    for entry in log.decode(errors="replace").split("\0"):
        commit, _, message = entry.strip().partition("\n")
        if not is_fix(message):
            continue
        fix = _read_fix(clone, commit, message.partition("\n")[0])
        if fix and _take_off(fix, installed, "--check"):
            fixes.append(fix)
    return fixes


def _read_fix(clone, commit, subject):
    """Returns what `commit` changed, or None if it touched code outside the Python package."""
    show = ["show", "--format=", "--no-renames", commit]
    test_files = []
    for file in git(clone, *show, "--name-only").decode().splitlines():
        if not file.startswith((_PACKAGE, "tests/", "docs/")):
            return None
        if file.startswith("tests/") and file.endswith(".py"):
            test_files.append(file)
    sizes = {}
    for line in git(clone, *show, "--numstat", "--", _PACKAGE).decode().splitlines():
        added, removed, file = line.split("\t")
        sizes[file.removeprefix(_PACKAGE)] = int(added) + int(removed) if added.isdigit() else 0
    return Fix(commit, subject, git(clone, *show, "--", _PACKAGE), sizes, test_files)


def _take_off(fix, folder, *flags):
    """Applies `fix` in reverse to the package in `folder`, and tells whether that worked."""
    # Inside some repository, git would take the paths from that one's top, and skip them all.
    alone = os.environ | {"GIT_CEILING_DIRECTORIES": str(folder.resolve().parent)}
    command = ["git", "apply", "-R", "-C1", "-p2", *flags]
    done = subprocess.run(command, input=fix.patch, cwd=folder, env=alone, capture_output=True)
    return done.returncode == 0


def copy_of(installed, folder, without=None):
    """Returns `folder` with a copy of the package in `installed`, `without` a fix if one is given.

    Only the changed files are copied. The rest are links, which keeps their bytecode.
    """
    if folder.exists():
        return folder
    unfinished = folder.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    changed = list(without.sizes) if without else []
    _link_all_but(installed / "tvm", unfinished / "tvm", ["__init__.py", *changed])
    if without and not _take_off(without, unfinished):
        raise RuntimeError(f"{without.name} does not come off the package in {installed}.")
    return unfinished.rename(folder)


def _link_all_but(original, copy, files):
    """Makes `copy` a folder like `original`, in which `files` and the folders above are its own."""
    copy.mkdir(parents=True)
    for entry in original.iterdir():
        below = [file.partition("/")[2] for file in files if file.startswith(f"{entry.name}/")]
        if below:
            _link_all_but(entry, copy / entry.name, below)
        elif entry.name in files:
            shutil.copy2(entry, copy / entry.name)
        elif entry.name == "__pycache__":
            shutil.copytree(entry, copy / entry.name)
        else:
            Path(copy, entry.name).symlink_to(entry)
