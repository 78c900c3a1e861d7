"""Files that a job finds in a commit's checkout, on whichever machine it runs."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from zoowatch.runners.builds.sources import CommitSource
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.zoo.support.cache import cache_entry, make_once
from zoowatch.zoo.support.hashing import digest


@dataclass(frozen=True)
class Loan:
    """Files of the working tree that are lent to a commit, such as a test that is newer than it.

    They lie among the commit's own files, so that they import the commit's own modules.
    """

    files: FileSet  # Its root is the top of the clone.
    replacing: tuple[str, ...]  # Each of the others is lent only to a commit that lacks it.

    def laid_over(self, checkout: Path) -> Path:
        """Return a copy of `checkout` that also holds the lent files."""

        def fill(folder: Path) -> None:
            tree = folder / "tree"
            shutil.copytree(checkout, tree, symlinks=True, copy_function=os.link)
            for file in self.files.files or ():
                name = file.relative_to(self.files.root)
                copy = tree / name
                if str(name) in self.replacing:
                    copy.unlink(missing_ok=True)  # It is a link to the checkout's own.
                if not os.path.lexists(copy):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(self.files.folder() / name, copy)

        entry = cache_entry("loans", digest(str(checkout), self.files.name, self.replacing))
        return make_once(entry, fill) / "tree"


@dataclass(frozen=True)
class FileInCheckout:
    """As a path, it is that of `path` in the commit's checkout, which must have been realized."""

    source: CommitSource
    path: str
    loan: Loan | None = None
    prefix: str = ""  # such as a flag's name and its "="

    def __fspath__(self) -> str:
        top = self.source.checkout
        if self.loan:
            top = self.loan.laid_over(top)
        return f"{self.prefix}{top / self.path}"
