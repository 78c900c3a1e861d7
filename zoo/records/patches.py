"""What tells that a change is the same one after a rebase, a squash or a merge."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Patch:
    """What the commit `new` changes against the commit `old`. Both are labels of builds."""

    old: str
    new: str
    lines: list[int]  # a hash of each line that it adds or removes, with the file's path
    # Of a single commit: a hash of its author, the author's date and its subject.
    authorship: str | None = None

    def brings(self, other: "Patch") -> bool:
        """Say whether this makes every edit that `other` makes, or is that commit amended."""
        if other.authorship and other.authorship == self.authorship:
            return True
        return bool(other.lines) and set(self.lines).issuperset(other.lines)
