"""Checks the two ends of a bisect, and puts them in order."""

from packaging.version import Version

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.zoo.records.specs import Spec, parse_single, plain_name
from zoowatch.zoo.support.errors import UserError


def ordered_ends(good: str, bad: str, fix: bool, catalog: Catalog) -> tuple[Spec, Spec]:
    """Returns the older of `good` and `bad`, then the newer. For a `fix`, either may be older."""
    given = [parse_single(good), parse_single(bad)]
    if plain_name(good) != plain_name(bad):
        raise UserError("--good and --bad must be builds of one compiler.")
    if any(spec.kind == "installed" for spec in given):
        raise UserError(
            "An @installed build cannot be bisected, as it has no history. Give --good and --bad "
            "a release or a commit."
        )
    if given[0].kind != given[1].kind:
        given = [_as_commit(spec, catalog) for spec in given]
    first, second = catalog.pair(*map(str, given))
    if first.kind == "release" and _are_flavours_of_one_release(first, second):
        raise UserError(
            f"{first} and {second} are two flavours of one release, so nothing lies between them. "
            "To compare them, give both to `zoowatch run`."
        )
    forwards = _is_at_or_before(first, second, catalog)
    backwards = _is_at_or_before(second, first, catalog)
    if forwards and backwards:
        raise UserError("--good and --bad are the same build, so nothing lies between them.")
    if backwards and not fix:
        raise UserError(f"{good} is newer than {bad}. To find what mended a failure, add --fix.")
    if fix and not forwards:
        return second, first
    return first, second


def _are_flavours_of_one_release(first: Spec, second: Spec) -> bool:
    one, other = Version(first.revision), Version(second.revision)
    return one != other and Version(one.public) == Version(other.public)


def _is_at_or_before(older: Spec, newer: Spec, catalog: Catalog) -> bool:
    if older.kind == "git":
        repository = catalog.commits(older.compiler).repository
        return repository.is_ancestor(older.revision, newer.revision)
    return Version(older.revision) <= Version(newer.revision)


def _as_commit(spec: Spec, catalog: Catalog) -> Spec:
    if spec.kind == "git":
        return spec
    if commit := catalog.commits(spec.compiler).tagged(spec.revision):
        return Spec(spec.compiler, "git", commit)
    raise UserError(
        f"The repository has no tag for {spec}. Set `tag` in [compilers.{spec.compiler}], or name "
        "a commit."
    )
