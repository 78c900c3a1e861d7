"""What two builds cannot show, where a commit's Python runs on the libraries of a release."""

from zoowatch.zoo.records.builds import Build, native_edits
from zoowatch.zoo.support.words import listing

MAY_NEED_LIBRARIES = (
    "It changed at a commit that also edits native code, so the Python on one side may only need "
    "other libraries. Build that commit to find out."
)
_MOST_FOLDERS = 12


def whose_libraries(old: Build, new: Build) -> str | None:
    """Say on whose libraries `old` and `new` run, unless both have their own."""
    if old.libraries == new.libraries:
        return new.libraries and f"The commits' Python ran on the libraries of {new.libraries}."
    sentences = []
    for age, build in [("old", old), ("new", new)]:
        if build.libraries:
            sentences.append(f"The {age} build's Python ran on the libraries of {build.libraries}.")
    return " ".join(sentences)


def untested_native_code(old: Build, new: Build) -> str | None:
    """Say which native code comparing `old` with `new` has left untested, if any."""
    if old.libraries != new.libraries:
        return "A commit's own native code was not tested."
    if folders := native_edits(old, new):
        return f"The edits to {listing(folders, _MOST_FOLDERS)} were not tested."
    return None
