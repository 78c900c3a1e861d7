"""Identifies what a compiler that the user installed consists of, beside its own package.

zoowatch made a release's environment, and nothing edits that. An installation is the user's, who
may rebuild any part of it and keep every version number.
"""

import json
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from zoowatch.zoo.support.hashing import digest, file_digest, remembered, tree_digest
from zoowatch.zoo.support.python_files import DATA_SUFFIXES


def code_in(folders: Iterable[str]) -> list[str]:
    """Returns an id for the code in each of `folders`, from which Python imports."""
    return [tree_digest(Path(folder), (".py", ".so"), DATA_SUFFIXES) for folder in folders]


def packages_on(import_path: list[str]) -> list[str]:
    """Returns ids for all that can be imported from `import_path`, wherever its folders lie.

    An installer has recorded a hash of each file that it wrote, so those need not be read. All
    other code is: that of editable packages, and of the folders that a .pth file adds.
    """
    ids = []
    sources = set()
    for folder in map(Path, import_path):
        records = sorted(folder.glob("*.dist-info/RECORD"))
        if not records:
            sources.add(str(folder))
            continue
        # The probe is sent by its path, so no job runs the zoowatch that is installed there.
        records = [file for file in records if not file.parent.name.startswith("zoowatch-")]
        ids.append(remembered("records", records, partial(_recorded_content, records)))
        for record in records:
            if project := _editable_project(record.parent):
                sources.add(project)
    return ids + sorted(filter(None, code_in(sources)))


def _recorded_content(records: list[Path]) -> str:
    """Returns an id for the files that `records` list with a hash.

    Scripts, metadata and links to sources are left out, as they differ with the environment's path.
    """
    lines = []
    for record in records:
        for line in record.read_text("utf-8", "replace").splitlines():
            if line.startswith(("../", "__editable__")) or ".dist-info/" in line or ".pth," in line:
                continue
            if ",sha" in line:
                lines.append(line)
    return digest(sorted(lines))


def _editable_project(dist_info: Path) -> str | None:
    """Returns the source folder of the package that `dist_info` describes, if it is editable."""
    file = dist_info / "direct_url.json"
    if not file.is_file():
        return None
    origin = json.loads(file.read_bytes())
    if not origin.get("dir_info", {}).get("editable"):
        return None
    return unquote(urlsplit(origin["url"]).path)


def programs_named_in(env: dict[str, str]) -> str:
    """Returns an id for the programs and libraries that `env` names, or whose folders it names.

    The id is empty if there are none. Other files do not count, because a variable may as well
    name a log or a cache that every job writes to.
    """
    files: list[Path] = []
    for name in sorted(env):
        for entry in map(Path, env[name].split(os.pathsep)):
            if entry.is_absolute():
                files += filter(_is_program, _files_at(entry))
    if not files:
        return ""

    def compute() -> str:
        return digest([(file.name, file_digest(file)) for file in files])

    return remembered("programs", files, compute)


def _files_at(path: Path) -> list[Path]:
    try:
        return sorted(path.iterdir())
    except OSError:
        return [path]


def _is_program(file: Path) -> bool:
    if not os.access(file, os.R_OK) or not file.is_file():
        return False
    return ".so" in file.suffixes or os.access(file, os.X_OK)
