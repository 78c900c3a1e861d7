"""What a round compares its head with. The clone need not have those commits any longer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.records.builds import Build, native_edits
from zoowatch.zoo.records.specs import Spec, parse_single, plain_name
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.errors import UserError


def base_of(
    rounds: Sequence[Round],
    newest: Spec,
    since: str | None,
    catalog: Catalog,
    stored: Mapping[str, Build],
) -> str | None:
    """Return the label of the build to compare `newest` with, or None if there is none yet.

    That is the head of the last of `rounds` that tested anything, wherever it lies in the history
    now. Until there is such a round, `since` names the build.
    """
    tested = [round_ for round_ in rounds if round_.has_results]
    if tested:
        last = tested[-1]
        if last.head == str(newest) and _has_left_a_gap(last, stored):
            return last.base  # The new round repeats that one, as the head alone would be green.
        return _on_libraries_of(newest, last.head)
    if since:
        (base,) = catalog.expand([_on_libraries_of(newest, since)])
        if (base.compiler, base.kind) != (newest.compiler, newest.kind):
            raise UserError(
                f"--since {since} is not in the history that this watch follows. Name an earlier "
                f"{'commit' if newest.kind == 'git' else 'release'} of {newest.compiler}."
            )
        return catalog.resolve(base).build.label
    # A first round that was killed has still said where the watch begins.
    for round_ in rounds:
        start = round_.base or round_.head
        if (round_.base or round_.state is None) and start != str(newest):
            return _on_libraries_of(newest, start)
    return None


def _has_left_a_gap(round_: Round, stored: Mapping[str, Build]) -> bool:
    """Say whether `round_` left jobs or native code untested."""
    if round_.state == "partial":
        return True
    base, head = stored.get(round_.base or ""), stored.get(round_.head)
    return bool(base and head and native_edits(base, head))


def _on_libraries_of(newest: Spec, text: str) -> str:
    """Return the SPEC `text`, with the libraries of `newest` if both are commits of a compiler."""
    spec = parse_single(text)
    if spec.kind == newest.kind == "git" and plain_name(text) == plain_name(newest.compiler):
        spec = replace(spec, compiler=newest.compiler)
    return str(spec)


def last_whole_head(rounds: Sequence[Round]) -> str | None:
    """Return the latest build on which `rounds` judged the whole zoo, or else where they began."""
    for round_ in reversed(rounds):
        if round_.state == "complete":
            return round_.head
    for round_ in rounds:
        if round_.state != "unbuildable":
            return round_.base or round_.head
    return None


def build_if_there(label: str, catalog: Catalog) -> ResolvedBuild | None:
    """Resolve `label`, or return None if its build is gone.

    A shallow clone or a force-push can lose a commit, and a release can be withdrawn.
    """
    spec = parse_single(label)
    if spec.kind == "git":
        is_there = catalog.commits(spec.compiler).repository.find(spec.revision)
        return catalog.resolve(spec) if is_there else None
    try:
        return catalog.resolve(spec)
    except UserError:
        return None
