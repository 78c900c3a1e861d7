"""Finds the repository that holds each submodule of a commit."""

import posixpath
from collections.abc import Iterator
from functools import cache

from zoowatch.runners.builds.git.checkouts import CheckoutPart
from zoowatch.runners.builds.git.commands import try_git
from zoowatch.runners.builds.git.lfs import lfs_files
from zoowatch.runners.builds.git.repository import Repository, without_password
from zoowatch.runners.compilers.compiler import Recipe
from zoowatch.zoo.support.errors import Untestable, UserError

GITLINK = "160000"

open_repository = cache(Repository)


def parts_of(repository: Repository, commit: str, recipe: Recipe) -> list[CheckoutPart]:
    """The commit, then its submodules, outermost first."""
    top = _part(repository, commit, "", recipe)
    return list(_walk(repository, repository.origin, top, recipe))


def _part(repository: Repository, commit: str, at: str, recipe: Recipe) -> CheckoutPart:
    in_lfs = lfs_files(repository, commit, at, recipe.ignore)
    return CheckoutPart.of(at, repository.objects, commit, in_lfs)


def _walk(
    repository: Repository, url: str, part: CheckoutPart, recipe: Recipe
) -> Iterator[CheckoutPart]:
    yield part
    commit, at = part.source.commit, part.path
    listed = try_git(repository.folder, "config", "-z", "--blob", f"{commit}:.gitmodules", "--list")
    entries = dict(entry.partition("\n")[::2] for entry in (listed or "").split("\0"))
    for key, path in entries.items():
        name = key.removeprefix("submodule.").removesuffix(".path")
        place = posixpath.join(at, path)
        if key != f"submodule.{name}.path" or not _is_wanted(place, recipe.submodules):
            continue
        for mode, pinned, found in repository.files(commit, f":(literal){path}"):
            if mode == GITLINK and found == path:
                own_url = _absolute(entries.get(f"submodule.{name}.url", ""), url)
                holder, inner = _holder(repository, name, own_url, pinned, place, recipe)
                yield from _walk(holder, own_url, inner, recipe)


def _is_wanted(place: str, submodules: bool | list[str]) -> bool:
    if isinstance(submodules, bool):
        return submodules
    return any(
        f"{place}/".startswith(f"{each}/") or each.startswith(f"{place}/") for each in submodules
    )


def _absolute(url: str, parent: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    parent = parent.rstrip("/")
    for step in url.split("/"):
        if step == "..":
            parent = parent[: max(parent.rfind("/"), parent.rfind(":") + 1)]
        elif step not in (".", ""):
            parent += step if parent.endswith(":") else f"/{step}"
    return parent


def _holder(
    parent: Repository, name: str, url: str, commit: str, at: str, recipe: Recipe
) -> tuple[Repository, CheckoutPart]:
    """The first repository that has both the commit and the content of its files."""
    mirrors = recipe.mirrors
    start = max((each for each in mirrors if url.startswith(each)), key=len, default=None)
    places = [url]
    if start is not None:
        rest = url.removeprefix(start)
        places = [mirrors[start] + rest, mirrors[start] + rest.removesuffix(".git")]
    # The user's clone may have it already, which spares the network.
    if (cloned := parent.folder / "modules" / name).is_dir():
        places.insert(0, str(cloned))
    reason = "It does not have that commit."
    incomplete: list[Untestable] = []
    for place in dict.fromkeys(places):
        try:
            if (holder := open_repository(place)).find(commit):
                try:
                    return holder, _part(holder, commit, at, recipe)
                except Untestable as error:
                    incomplete.append(error)
        except UserError as error:
            reason = str(error)
        except Untestable as error:
            reason = error.log
    if incomplete:
        raise incomplete[0]
    raise Untestable(
        f"The submodule {name} is not to be had at {commit[:10]} from "
        f"{without_password(places[-1])}. Redirect it in `mirrors`, or omit it in `submodules`.",
        reason,
    )
