"""Finds the repository that holds each submodule of a commit."""

import posixpath
from collections.abc import Iterator, Mapping
from functools import cache

from zoowatch.runners.builds.git.checkouts import CheckoutPart
from zoowatch.runners.builds.git.commands import try_git
from zoowatch.runners.builds.git.lfs import lfs_files
from zoowatch.runners.builds.git.mirror import without_password
from zoowatch.runners.builds.git.repository import Repository
from zoowatch.runners.compilers.compiler import Recipe
from zoowatch.zoo.support.errors import Untestable, UserError

GITLINK = "160000"

open_repository = cache(Repository)


def parts_of(repository: Repository, commit: str, recipe: Recipe) -> list[CheckoutPart]:
    """Returns `commit`, then those of its submodules that `recipe` wants, outermost first."""
    top = _part(repository, commit, "", recipe)
    return list(_walk(repository, repository.origin, top, recipe))


def _part(repository: Repository, commit: str, at: str, recipe: Recipe) -> CheckoutPart:
    in_lfs = lfs_files(repository, commit, at, recipe.ignore)
    return CheckoutPart.of(at, repository.objects, commit, in_lfs)


def _walk(
    repository: Repository, url: str, part: CheckoutPart, recipe: Recipe
) -> Iterator[CheckoutPart]:
    """Yields `part`, which came from `url`, and then the parts below it."""
    yield part
    commit = part.source.commit
    settings = _gitmodules(repository, commit)
    for key, path in settings.items():
        name = key.removeprefix("submodule.").removesuffix(".path")
        place = posixpath.join(part.path, path)
        if key != f"submodule.{name}.path" or not _is_wanted(place, recipe.submodules):
            continue
        for file in repository.files(commit, f":(literal){path}"):
            if file.mode == GITLINK and file.path == path:
                inner_url = _absolute(settings.get(f"submodule.{name}.url", ""), url)
                holder, inner = _holder(repository, name, inner_url, file.id, place, recipe)
                yield from _walk(holder, inner_url, inner, recipe)


def _gitmodules(repository: Repository, commit: str) -> dict[str, str]:
    """Returns the settings in the .gitmodules of `commit`, by their full keys."""
    listed = try_git(repository.folder, "config", "-z", "--blob", f"{commit}:.gitmodules", "--list")
    settings = {}
    for entry in (listed or "").split("\0"):
        key, _, value = entry.partition("\n")
        settings[key] = value
    return settings


def _is_wanted(place: str, submodules: bool | list[str]) -> bool:
    """Decides whether `submodules` names the one at `place`, one above it or one inside it."""
    if isinstance(submodules, bool):
        return submodules
    for named in submodules:
        if f"{place}/".startswith(f"{named}/") or named.startswith(f"{place}/"):
            return True
    return False


def _absolute(url: str, parent: str) -> str:
    """Resolves a submodule's relative `url` against that of its `parent`, as git does."""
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
    """Finds a repository that has both a submodule's `commit` and the content of its files."""
    places = _mirrored(url, recipe.mirrors)
    # The user's clone may have it already, which spares the network.
    cloned = parent.folder / "modules" / name
    if cloned.is_dir():
        places.insert(0, str(cloned))
    reason = "It does not have that commit."
    incomplete: list[Untestable] = []
    for place in dict.fromkeys(places):
        try:
            holder = open_repository(place)
            if holder.find(commit):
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


def _mirrored(url: str, mirrors: Mapping[str, str]) -> list[str]:
    """Returns the places to try for `url`: at the mirror for its longest prefix, or else itself."""
    prefixes = [prefix for prefix in mirrors if url.startswith(prefix)]
    if not prefixes:
        return [url]
    longest = max(prefixes, key=len)
    rest = url.removeprefix(longest)
    return [mirrors[longest] + rest, mirrors[longest] + rest.removesuffix(".git")]
