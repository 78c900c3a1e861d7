"""What a round compares its head with. The clone need not have those commits any longer."""

from collections.abc import Sequence

from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.resolved import ResolvedBuild
from zoowatch.zoo.records.specs import Spec, parse_single
from zoowatch.zoo.store.watching import Round
from zoowatch.zoo.support.errors import UserError


def base_of(
    rounds: Sequence[Round], newest: Spec, since: str | None, catalog: Catalog
) -> str | None:
    """The head of the last round that tested anything, wherever that lies in the history now."""
    if tested := [each for each in rounds if each.has_results]:
        last = tested[-1]
        only_finishes_it = last.state == "partial" and last.head == str(newest)
        return last.base if only_finishes_it else last.head
    if since:
        (base,) = catalog.expand([str(parse_single(since))])
        if (base.compiler, base.kind) != (newest.compiler, newest.kind):
            raise UserError(
                f"--since {since} is not in the history that this watch follows. Name an earlier "
                f"{'commit' if newest.kind == 'git' else 'release'} of {newest.compiler}."
            )
        return catalog.resolve(base).build.label
    # A first round that was killed has still said where the watch begins.
    starts = (each.base or each.head for each in rounds if each.base or each.state is None)
    return next((label for label in starts if label != str(newest)), None)


def last_whole_head(rounds: Sequence[Round]) -> str | None:
    """The latest build on which the whole zoo was judged; or else where the watch began."""
    if complete := [each.head for each in rounds if each.state == "complete"]:
        return complete[-1]
    return next((each.base or each.head for each in rounds if each.state != "unbuildable"), None)


def build_if_there(label: str, catalog: Catalog) -> ResolvedBuild | None:
    """None for a commit that a shallow clone or a force-push has lost, or a withdrawn release."""
    spec = parse_single(label)
    if spec.kind == "git":
        is_there = catalog.commits(spec.compiler).repository.find(spec.revision)
        return catalog.resolve(spec) if is_there else None
    try:
        return catalog.resolve(spec)
    except UserError:
        return None
