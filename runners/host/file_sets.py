"""Files that a task needs or makes. They lie on the driver, and travel to and from other nodes."""

import shutil
import subprocess
import tarfile
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

from zoowatch.zoo.support.cache import MARKERS, Lease, cache_folder, is_ready, make_once
from zoowatch.zoo.support.errors import Untestable

CHUNK_BYTES = 32 << 20
EDITED = "Its files changed while the run was going on. Run it again."

# Set in the workers of a cluster that is not ours, whose nodes need not share our disk.
on_remote_node = False


@dataclass(frozen=True)
class FileSet:
    name: str  # from its content
    root: Path  # on the driver
    files: tuple[Path, ...] | None = None  # None: all below the root, with links kept as links
    cache_name: str = "parcels"  # the folder of the cache that holds its copies
    # On the driver: whether the files still hold the content that it is named for.
    is_current: Callable[[], bool] | None = field(default=None, compare=False, kw_only=True)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"is_current": None}

    @property
    def is_copied(self) -> bool:
        return on_remote_node

    def folder(self) -> Path:
        """Return the folder that holds the files on this machine."""
        return self._cached() if self.is_copied else self.root

    def is_here(self) -> bool:
        return not self.is_copied or is_ready(self._cached())

    def hold(self) -> Lease | None:
        """Keep a node's copy from being pruned, for as long as the result is referred to."""
        return Lease(self._cached()) if self.is_copied else None

    def members(self, scratch: Path) -> dict[str, Path]:
        """Return the files to pack, by their names in the archive. New ones may go in `scratch`."""
        if self.files is None:
            return {path.name: path for path in self.folder().iterdir() if path.name not in MARKERS}
        return {str(file.relative_to(self.root)): file.resolve() for file in self.files}

    def pack(self) -> Iterator[bytes]:
        """Yield the files as a tar archive, in chunks."""
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for name, path in self.members(Path(scratch)).items():
                    tar.add(path, name)
            if self.is_current and not self.is_current():  # A node would keep it for later runs.
                raise Untestable(EDITED)
            archive.seek(0)
            while chunk := archive.read(CHUNK_BYTES):
                yield chunk

    def unpack(self, chunks: Iterable[bytes]) -> None:
        make_once(self.folder(), partial(_extract, chunks))

    def _cached(self) -> Path:
        return cache_folder(self.cache_name) / self.name


@dataclass(frozen=True)
class NewFiles(FileSet):
    """What one call adds to a folder of the driver's, in which other files lie too."""

    @classmethod
    def in_folder(cls, root: Path) -> Self:
        return cls(uuid.uuid4().hex, root)

    def hold(self) -> Lease | None:
        lease = super().hold()
        self.folder().mkdir(exist_ok=True)
        return lease

    def pack(self) -> Iterator[bytes]:
        yield from super().pack()
        shutil.rmtree(self.folder())

    def unpack(self, chunks: Iterable[bytes]) -> None:
        with tempfile.TemporaryDirectory(dir=self.root) as scratch:
            _extract(chunks, Path(scratch))
            for file in Path(scratch).iterdir():
                file.replace(self.root / file.name)


def _extract(chunks: Iterable[bytes], folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder) as archive:
        archive.writelines(chunks)
        archive.seek(0)
        # Before Python 3.11.4, as on Debian 12, tarfile cannot refuse a path outside the folder.
        command = ["tar", "--extract", "--no-same-owner", "--file=-"]
        done = subprocess.run(command, stdin=archive, cwd=folder, capture_output=True)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").strip())


@dataclass(frozen=True)
class FileInSet:
    """A file in a set. As a path, it is that file's path on this machine."""

    file_set: FileSet
    path: Path

    def __fspath__(self) -> str:
        return str(self.file_set.folder() / self.path.relative_to(self.file_set.root))


@dataclass(frozen=True)
class FileInFlag(FileInSet):
    """As a path, it is FLAG=PATH, with the file's path on this machine."""

    flag: str

    def __fspath__(self) -> str:
        return f"{self.flag}={super().__fspath__()}"
