"""Models as an older commit has them, where the repository holds their files.

Models are read from the working tree. If the change under test broke one, the older build would
get the broken model too, and the job would fail on both builds.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from zoowatch.runners.builds.commits import Commits
from zoowatch.runners.builds.git.checkouts import check_out, left_out
from zoowatch.runners.builds.git.submodules import parts_of
from zoowatch.runners.sweep.own_code import path_in_clone, uncommitted_edits
from zoowatch.zoo.models.entries import entries_of
from zoowatch.zoo.models.folders import settings_in
from zoowatch.zoo.models.model import Model, identify
from zoowatch.zoo.support.cache import cache_entry, make_once
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import digest, file_digest
from zoowatch.zoo.support.python_files import files_below, imported_packages, python_sources


@dataclass
class EditedModels:
    """The models that a change edits."""

    older: dict[str, Model] = field(default_factory=dict)  # by name, as the older commit has them
    paths: set[str] = field(default_factory=set)  # of the edited files of those
    # By a model's name, its edited files of which the working tree has another version.
    outdated: dict[str, list[str]] = field(default_factory=dict)


def edited_models(models: Sequence[Model], commits: Commits, older: str, head: str) -> EditedModels:
    """Find those of `models` that the commit `head` has otherwise than the commit `older`."""
    repository = commits.repository
    found = EditedModels()
    if not repository.is_local:
        return found
    repo = commits.recipe.repo
    changed = set(repository.changed_paths(older, head))
    edits = {}
    for model in models:
        if model.format != "script" and (paths := _edits_to(model, changed, repo)):
            edits[model.name] = paths
    if not edits:
        return found

    not_the_heads = set(uncommitted_edits(repository))
    not_the_heads.update(repository.changed_paths(repository.find("HEAD") or head, head))
    edited = []
    for model in models:
        if stale := not_the_heads.intersection(edits.get(model.name, ())):
            found.outdated[model.name] = sorted(stale)
        elif model.name in edits:
            edited.append(model)
    if not edited:
        return found

    tree, absent = _checkout_for(edited, commits, older, changed)
    for model in edited:
        path = path_in_clone(model.path, repo)
        is_new = path and path not in absent and not (tree / path).exists()
        if is_new:
            continue
        earlier = _in_checkout(model, tree, repo)
        entries = entries_of(earlier) if model.entry else []
        if not entries or model.entry in entries:  # A new function is a new model too.
            found.older[model.name] = earlier
            found.paths |= edits[model.name]
    return found


def _files_of(model: Model) -> list[Path]:
    files = [model.path, *model.external, *model.given_files]
    if model.settings_file:
        files.append(model.settings_file)
    return files


def _paths_of(files: Sequence[Path], repo: str) -> set[str]:
    return set(filter(None, (path_in_clone(file, repo) for file in files)))


def _edits_to(model: Model, changed: set[str], repo: str) -> set[str]:
    """Return those of the `changed` paths that `model` may be made from."""
    edits = set()
    for path in _paths_of(_files_of(model), repo):
        submodules = map(str, PurePosixPath(path).parents)
        edits |= changed.intersection([path, *submodules])
    folder = path_in_clone(model.path.parent, repo)
    if not model.function or model.problem or folder is None:
        return edits

    code = "".join(file.read_text("utf-8", "replace") for file in python_sources(model.path))
    packages = imported_packages(model.path)
    for path in changed:
        file = PurePosixPath(path)
        # A builder may read any file in its folder. At the top, that would be every change.
        is_beside = folder != "." and file.is_relative_to(folder)
        is_importable = "sys.path" in code and file.suffix == ".py"
        # A file that it needs is no longer among its files once it is deleted.
        is_named = file.parts[0].removesuffix(".py") in packages or file.name in code
        is_lost = folder == "." and is_named and not Path(repo, path).exists()
        if is_beside or is_importable or is_lost:
            edits.add(path)
    return edits


def _checkout_for(
    models: Sequence[Model], commits: Commits, commit: str, changed: set[str]
) -> tuple[Path, list[str]]:
    """Check out `commit`, with the files of `models` that git does not track, such as weights.

    Returns the checkout, and the files in Git LFS that it lacks.
    """
    repo = commits.recipe.repo
    files = []
    for model in models:
        files += _files_of(model)
        if model.function and path_in_clone(model.path.parent, repo) not in (".", None):
            files += files_below(model.path.parent)
    unchanged = {}
    for path in sorted(_paths_of(files, repo) - changed):
        is_in_a_changed_submodule = changed.intersection(map(str, PurePosixPath(path).parents))
        if Path(repo, path).is_file() and not is_in_a_changed_submodule:
            unchanged[path] = file_digest(Path(repo, path))
    parts = parts_of(commits.repository, commit, commits.recipe)
    folder = cache_entry("definitions", digest(commit, left_out(parts), len(parts), unchanged))
    tree = folder / "tree"

    def fill(_: Path) -> None:
        check_out(tree, parts)
        for path in unchanged:
            if not (tree / path).exists():
                (tree / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(Path(repo, path), tree / path)

    make_once(folder, fill, f"the models of {commit}")
    return tree, left_out(parts)


def _in_checkout(model: Model, tree: Path, repo: str) -> Model:
    """Return `model` with its files in the checkout `tree`, and without the data sets it lacks."""

    def moved(file: Path) -> Path:
        path = path_in_clone(file, repo)
        return tree / path if path else file

    data_sets = []
    for data_set in model.data_sets:
        inputs, outputs = list(map(moved, data_set.inputs)), list(map(moved, data_set.outputs))
        if all(file.exists() for file in inputs + outputs):
            data_sets.append(replace(data_set, inputs=inputs, outputs=outputs))
    given = {
        "inputs": {name: moved(file) for name, file in model.settings.inputs.items()},
        "outputs": list(map(moved, model.settings.outputs)),
    }
    settings = model.settings
    if model.settings_file:
        with suppress(UserError):  # Today's settings stand in for ones that cannot be read.
            settings = settings_in(moved(model.settings_file)).overlaid_with(model.configured)
    source = replace(
        model,
        path=moved(model.path),
        data_sets=data_sets,
        settings=settings.model_copy(update=given),
        checkpoint=moved(model.checkpoint) if model.checkpoint else None,
        folder_state=tree.parent.name if model.function else "",
        problem=None,
        stands_at=model.location,
    )
    return identify(source)
