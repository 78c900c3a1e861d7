"""Files that a task needs. They stay where they are on the driver, and travel to other nodes."""

import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from zoo.cache import MARKERS, Lease, cache_folder, is_ready, make_once

CHUNK_BYTES = 32 << 20

# Set in the workers of a cluster that is not ours, whose nodes need not share our disk.
on_remote_node = False


@dataclass(frozen=True)
class FileSet:
    name: str  # from its content
    root: Path  # on the driver
    files: tuple[Path, ...] | None = None  # None: all below the root, with links kept as links
    cache_name: str = "parcels"  # the folder of the cache that holds its copies

    @property
    def is_copied(self) -> bool:
        return on_remote_node

    def folder(self) -> Path:
        """Where it is on this machine."""
        return self._cached() if self.is_copied else self.root

    def is_here(self) -> bool:
        return not self.is_copied or is_ready(self._cached())

    def hold(self) -> Lease | None:
        return Lease(self._cached()) if self.is_copied else None

    def members(self, scratch: Path) -> dict[str, Path]:
        if self.files is None:
            return {path.name: path for path in self.folder().iterdir() if path.name not in MARKERS}
        return {str(file.relative_to(self.root)): file.resolve() for file in self.files}

    def pack(self) -> Iterator[bytes]:
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for name, path in self.members(Path(scratch)).items():
                    tar.add(path, name)
            archive.seek(0)
            yield from iter(lambda: archive.read(CHUNK_BYTES), b"")

    def unpack(self, chunks: Iterable[bytes]) -> None:
        def fill(folder: Path) -> None:
            with tempfile.TemporaryFile(dir=folder) as archive:
                archive.writelines(chunks)
                archive.seek(0)
                with tarfile.open(fileobj=archive) as tar:
                    tar.extractall(folder, filter="tar")

        make_once(self._cached(), fill)

    def _cached(self) -> Path:
        return cache_folder(self.cache_name) / self.name


@dataclass(frozen=True)
class FileInSet:
    """A file in a set. As a path, it is that file's path on this machine."""

    file_set: FileSet
    path: Path

    def __fspath__(self) -> str:
        return str(self.file_set.folder() / self.path.relative_to(self.file_set.root))
