"""zoowatch prune"""

import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

from typer import Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import count

if TYPE_CHECKING:
    from zoowatch.zoo.history import History


@options.with_session()
def prune(
    session: options.Session,
    older_than: Annotated[
        str,
        Option("--older-than", metavar="TIME", help="The least age to remove, such as 12h or 90d."),
    ] = "90d",
    keep: Annotated[
        int,
        Option("--keep", metavar="N", min=0, help="Keep everything of the N builds that ran last."),
    ] = 10,
    dry: Annotated[bool, Option("--dry-run", help="Only count what would be removed.")] = False,
    as_json: options.Json = False,
) -> None:
    """Make the store smaller by removing old detail.

    It removes old bug reports, and the old pass runs of jobs that passed. Outcomes and regressions
    stay.
    """
    from zoowatch.zoo.config import parsed
    from zoowatch.zoo.history import History
    from zoowatch.zoo.store.database import Store
    from zoowatch.zoo.store.pruning import prune_store

    moment = max(time.time() - parsed("--older-than", "time", older_than), 0)
    if not older_than.strip()[-1].isalpha():  # Elsewhere that is seconds, which nobody means here.
        raise UserError(f"--older-than needs a unit. For days, write {older_than.strip()}d.")
    store = Store.open(session.store_path)
    size_before = store.path.stat().st_size
    before = datetime.fromtimestamp(moment, UTC).replace(tzinfo=None)
    rows, bundles = prune_store(store, before, keep, lambda: _needed(History(store)), dry)
    size_after = store.path.stat().st_size
    what = count(rows, "pass run")
    if bundles:
        what += f" and {count(bundles, 'bundle')}"
    if as_json:
        terminal.print_json(
            {
                "pass_runs": rows,
                "bundles": bundles,
                "bytes_before": size_before,
                "bytes": size_after,
            }
        )
    elif (rows or bundles) and not dry:
        sizes = f"{size_before / 2**20:,.0f} → {size_after / 2**20:,.0f} MiB"
        terminal.out.print(f"Removed {what}: {sizes}.")
    else:
        terminal.out.print(
            f"{what} to remove. zoowatch keeps the last {count(keep, 'build')}, and all that is "
            f"newer than {older_than}."
        )


def _needed(history: "History") -> set[str]:
    """Return the ids of the bundles that belong to open regressions."""
    ids: set[str] = set()
    for regression in history.regressions():
        if regression.is_open:
            ids.update(bundle.id for bundle in history.bundles(regression))
    return ids
