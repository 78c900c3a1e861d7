"""Finds what to type for a model's name that lacks its suite, its folder or its hf:.

It reads only this machine's files, and generates no suite.
"""

import glob
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from zoowatch.zoo.config import Config
from zoowatch.zoo.models.folders import sources_at
from zoowatch.zoo.models.formats import SUFFIXES
from zoowatch.zoo.models.naming import possible_names
from zoowatch.zoo.models.suites import BUILT_IN, SUITES, built_in_suite
from zoowatch.zoo.support.cache import READY, cache_folder, read_note
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.paths import local_path

# How names start in the built-in suites where that shows, for one that was never generated here.
_STARTS = {
    "onnx-node": r"test_",
    "onnx-light": r"light_",
    "generated": r"microsoft\.|[A-Z][a-z][A-Za-z]*(-|$)",
    "generated-tflite": r"tflite\.",
    "generated-stablehlo": r"stablehlo\.",
    "generated-torch": r"torch\.",
    "generated-relax": r"relax\.",
    "generated-gpu": r"gpu\.",
}


def full_names(name: str, config: Config, stored: Mapping[str, str], base: Path) -> list[str]:
    """List the MODEL arguments that are known to find a model called `name`.

    `stored` has the file that each name in the store meant last. Paths start from `base`.
    """
    suite, slash, rest = name.removeprefix(BUILT_IN).partition("/")
    if slash and rest and (built_in_suite(suite) or suite in config.suites):
        return [f"{name.removesuffix(slash + rest)}:{rest}"]
    names = list(_in_declared_folders(name, config)) or list(_in_nearby_folders(name, base))
    if not names:
        for stored_name, location in stored.items():
            if stored_name == name or stored_name.endswith(f"/{name}"):
                names += _as_stored(stored_name, location)
    return names + sorted(set(_in_generated_suites(name)))


def built_in_hint(name: str) -> str:
    """Return a sentence on the built-in suite whose names start like `name`, if there is one."""
    for suite, start in _STARTS.items():
        if re.match(start, name) and "/" not in name and Path(name).suffix not in SUFFIXES:
            return f"For a built-in model, write {suite}:{name}."
    return ""


def _in_generated_suites(name: str) -> Iterator[str]:
    for marker in cache_folder("suites").glob(f"*/{READY}"):
        if name not in (read_note(marker.with_name("settings.json")) or ()):
            continue
        generator, at, seed = marker.read_text().partition("#")[0].partition("@")
        for suite_name, suite in SUITES.items():
            if generator in suite.generators and suite.tag is None:
                yield f"{suite_name}{at}{seed}:{name}"


def _in_declared_folders(name: str, config: Config) -> Iterator[str]:
    places = {entry: [settings.path or ""] for entry, settings in config.models.items()}
    places |= {entry: suite.models for entry, suite in config.suites.items()}
    for entry, paths in places.items():
        if any(path and _holds(local_path(path, config.folder), name) for path in paths):
            yield f"{entry}:{name}"


def _holds(path: Path, name: str) -> bool:
    try:
        return path.exists() and any(name in possible_names(found) for found in sources_at(path))
    except (UserError, OSError):
        return False


def _in_nearby_folders(name: str, base: Path) -> Iterator[str]:
    if not name or Path(name).is_absolute() or ".." in Path(name).parts:
        return
    for above in ("", "[!.]*/", "[!.]*/[!.]*/"):
        for ending in ("", ".*"):
            for text in sorted(glob.glob(above + glob.escape(name) + ending, root_dir=base)):  # noqa: PTH207
                if _holds(base / text, name):
                    yield text


def _as_stored(name: str, location: str) -> Iterator[str]:
    path = Path(location)
    if location.startswith("hf:"):
        yield location
    elif path.exists() and not path.is_relative_to(cache_folder()):
        is_named_by_folder = path.parent.name == Path(name).name != path.stem
        yield str(path.parent if is_named_by_folder else path)
