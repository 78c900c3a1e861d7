"""A SPEC names a build: tvm@0.26.0, tvm@installed, tvm@git:REV, or a range of them.

A commit that runs on a release's libraries is a build of another compiler, as tvm+0.26.0@git:REV.
So it has a history of its own, and no search crosses from one release's libraries to another's.
"""

import re
from dataclasses import dataclass
from typing import Literal

from packaging.version import InvalidVersion, Version

from zoowatch.zoo.support import limits
from zoowatch.zoo.support.errors import UserError

DEFAULT_SPEC = "tvm@installed"
_FORMS = "Write COMPILER@VERSION, COMPILER@installed or COMPILER@git:REV, as in tvm@0.26.0."

Kind = Literal["release", "installed", "git"]


@dataclass(frozen=True)
class Spec:
    compiler: str
    kind: Kind
    revision: str = ""
    until: str | None = None  # the far end of a range; both ends belong to it

    def names(self, label: str) -> bool:
        """Whether it means the stored build `label`: tvm@0.26 is tvm@0.26.0, and not its .post1."""
        stored = parse_single(label)
        if self.kind != stored.kind or self.compiler not in (stored.compiler, plain_name(label)):
            return False
        if self.kind == "release":
            # As for an installer, torch@2.13.0 also means torch@2.13.0+cpu.
            held = Version(stored.revision)
            return Version(self.revision) in (held, Version(held.public))
        return stored.revision.startswith(self.revision)

    def __str__(self) -> str:
        if self.kind == "installed":
            return f"{self.compiler}@installed"
        prefix = "git:" if self.kind == "git" else ""
        text = f"{self.compiler}@{prefix}{self.revision}"
        if self.until:
            text += f"..{self.until}"
        return text


def plain_name(text: str) -> str:
    """Return the name of the compiler in a SPEC or a name, without its libraries."""
    return re.sub(r"(?<=.)\+\d.*", "", text.partition("@")[0])


def libraries_in(name: str) -> str | None:
    """Return the version in a compiler's `name` such as tvm+0.26.0, if it has one."""
    return name[len(plain_name(name)) + 1 :] or None


def parse_spec(text: str) -> Spec:
    if len(text) > limits.SPEC_CHARACTERS or not text.strip().isprintable():
        raise UserError(
            f"{text[:60]!a} is too long for a build's name, or has unprintable characters. "
            + _FORMS
        )
    compiler, _, rest = text.strip().partition("@")
    if not compiler or not rest:
        raise UserError(f"{text!r} does not name a build. {_FORMS}")
    if rest.lower() == "installed":
        return Spec(compiler, "installed")
    is_git = rest.lower().startswith("git:")
    revisions = rest[len("git:") :] if is_git else rest
    sides = revisions.split("...")
    if is_git and len(sides) == 2 and all(map(_is_revision, sides)):
        return Spec(compiler, "git", revisions)  # As for `git checkout`, their merge base.
    ends = revisions.split("..")
    if len(ends) > 2 or not all(map(_is_revision, ends)):
        raise UserError(f"{text!r} does not name a build or a range FIRST..LAST. {_FORMS}")
    if is_git:
        return Spec(compiler, "git", *ends)
    try:
        versions = [Version(end) for end in ends]
    except InvalidVersion:
        raise UserError(f"{rest!r} in {text!r} is not a version. {_FORMS}") from None
    releases = [Version(version.public) for version in versions]  # Flavours have no order.
    if releases != sorted(releases):
        raise UserError(f"{text!r} runs backwards. Write {compiler}@{ends[1]}..{ends[0]}.")
    return Spec(compiler, "release", *map(str, versions))


def _is_revision(text: str) -> bool:
    """Whether `text` can be one revision: it is no range, and git would not take it for a flag."""
    return bool(text) and not text.startswith((".", "-")) and ".." not in text


def abbreviate(label: str) -> str:
    """Cut the commit ids in `label` to ten digits, which still name the build."""
    return re.sub(r"\b([0-9a-f]{10})[0-9a-f]{30,54}\b", r"\1", label)


def parse_single(text: str) -> Spec:
    spec = parse_spec(text)
    if spec.until:
        raise UserError(f"{text!r} is a range, and one build is needed here. Name one of its ends.")
    return spec


def merge_base_of(one: str, other: str) -> str:
    """Return the SPEC of the merge base of the commits that the SPECs `one` and `other` name."""
    first = parse_single(one)
    second = parse_single(other)
    if plain_name(one) != plain_name(other) or first.kind != "git" or second.kind != "git":
        raise UserError("A merge base needs two commits of one compiler, as in acme@git:main.")
    return f"{first}...{second.revision}"
