"""Our own copy of a repository that is named by a URL, and all that fetches into it."""

import re
import threading
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from zoowatch.runners.builds.git.commands import GitError, git, long_git, object_format_of
from zoowatch.zoo.support.cache import cache_entry, make_once
from zoowatch.zoo.support.hashing import digest


class Mirror:
    def __init__(self, url: str) -> None:
        self._url = url
        self._is_current = False
        self._updating = threading.Lock()

    @cached_property
    def folder(self) -> Path:
        """Its git directory."""
        entry = cache_entry("repositories", digest(self._url))
        return make_once(entry, self._make, without_password(self._url))

    def update(self) -> None:
        """Fetches every branch and tag, once in a command."""
        with self._updating:
            if self._is_current:
                return
            branches = "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
            try:
                self.fetch(*branches, "+HEAD:refs/head")
            except GitError:  # Its HEAD may name a branch that is gone.
                self.fetch(*branches)
                git(self.folder, "update-ref", "-d", "refs/head")
            git(self.folder, "symbolic-ref", "HEAD", "refs/head")
            self._is_current = True

    def fetch(self, *refspecs: str) -> None:
        with FileLock(f"{self.folder}.lock"):
            for stale in self.folder.rglob("*.lock"):  # From a fetch that was killed.
                stale.unlink()
            # As one pack, so that a commit is never there without its files.
            git(self.folder, "config", "fetch.unpackLimit", "1")
            try:
                long_git(
                    self.folder,
                    "fetch",
                    "--quiet",
                    "--prune",  # A deleted branch must not resolve, or block one named like it.
                    "--update-shallow",
                    "--update-head-ok",
                    "--",
                    self._url,
                    *refspecs,
                )
            except GitError as error:
                raise self._unreachable(error) from error

    def fetch_lfs(self, pointers: set[str]) -> None:
        """Fetches the content that the blobs in `pointers` point to."""
        # git-lfs fetches by commit, so they get one of their own.
        listing = "".join(f"100644 blob {blob}\t{blob}\n" for blob in pointers)
        author = ["-c", "user.name=zoowatch", "-c", "user.email=zoowatch@invalid"]
        with FileLock(f"{self.folder}.lock"):
            tree = git(self.folder, "mktree", feed=listing)
            commit = git(self.folder, *author, "commit-tree", "--no-gpg-sign", "-m", "LFS", tree)
            remote = ["-c", f"remote.origin.url={self._url}"]
            whole = ["--include=", "--exclude="]  # Whatever the user's config leaves out.
            long_git(self.folder, *remote, "lfs", "fetch", *whole, "origin", commit)

    def _make(self, folder: Path) -> None:
        try:
            refs = long_git(folder, "ls-remote", "--", self._url)
        except GitError as error:
            raise self._unreachable(error) from error
        first_id, _, _ = refs.partition("\t")
        git(folder, "init", "--quiet", "--bare", object_format_of(first_id))

    def _unreachable(self, error: GitError) -> GitError:
        return GitError(f"Could not fetch {without_password(self._url)}.", error.log)


def without_password(url: str) -> str:
    return re.sub(r"://[^/@]*@", "://", url)
