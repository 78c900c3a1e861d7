"""Where a job finds the user's code: in its commit's checkout, or in the driver's files."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from zoowatch.runners.builds.checkout_files import FileInCheckout, Loan
from zoowatch.runners.builds.resolved import UsableBuild
from zoowatch.runners.host.file_sets import FileSet
from zoowatch.runners.sweep.own_code import path_in_clone
from zoowatch.runners.sweep.references import file_set_of
from zoowatch.zoo.config.pipelines import Passes
from zoowatch.zoo.models.model import Model
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.python_files import files_below, script_files


def own_file(build: UsableBuild, path: str, prefix: str = "") -> FileInCheckout:
    """Return the file `path` of the commit `build`."""
    if build.commit_source is None:
        raise Untestable(f"The job takes {path} from a commit, and {build.build.label} is not one.")
    return FileInCheckout(build.commit_source, path, prefix=prefix)


def lent_file(
    build: UsableBuild,
    file: Path,
    *,
    replacing: Sequence[Path],
    needs: Sequence[Path],
    content: str,
    owner: Model | Passes | None = None,
) -> FileInCheckout | None:
    """Return the working tree's `file` as it is lent to `build`.

    That is None unless `build` is a commit of the clone that holds the file. The files in
    `replacing` replace the commit's, and it gets those of `needs` and of the file's neighbours
    that it lacks. `content` is an id for all of them, and `owner` tells if they were edited.
    """
    source, recipe = build.commit_source, build.compiler.recipe
    if source is None or recipe is None:
        return None
    path = path_in_clone(file, recipe.repo)
    if path is None:
        return None
    top = Path(recipe.repo).resolve()
    replaced = _in_the_clone(replacing, top)
    lent = {*replaced, *_in_the_clone(needs, top), *_neighbours(file, top, content)}
    files = file_set_of(content, [top / name for name in sorted(lent)], owner, top)
    return FileInCheckout(source, path, Loan(files, tuple(sorted(replaced))))


def _in_the_clone(files: Sequence[Path], top: Path) -> list[str]:
    paths = [path_in_clone(file, str(top)) for file in files]
    return list(filter(None, paths))


@lru_cache(maxsize=64)  # Each job asks.
def _neighbours(file: Path, top: Path, _content: str) -> list[str]:
    """List the files that the code in `file` may read: those it names, and those of its folder."""
    if not file.is_file():
        return []
    files = script_files(file)
    if file.resolve().parent != top:  # That would be all of the working tree.
        files += files_below(file.parent)
    return _in_the_clone(files, top)


def sets_of(file: FileInCheckout) -> list[FileSet]:
    """Return the file sets that a node needs for `file`, beside the commit's own."""
    return [file.loan.files] if file.loan else []
