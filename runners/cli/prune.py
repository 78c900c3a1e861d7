"""zoowatch prune"""

from typing import Annotated

from typer import Option

from runners.cli import options, terminal
from zoo.errors import UserError
from zoo.words import count


@options.with_session()
def prune(
    session: options.Session,
    older_than: Annotated[
        str, Option("--older-than", metavar="TIME", help="Such as 12h or 90d.")
    ] = "90d",
    keep: Annotated[
        int, Option("--keep", metavar="N", min=0, help="Spare the N builds that ran last.")
    ] = 10,
    dry: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove the old pass runs of passing jobs. Outcomes, failures and regressions stay."""
    import time
    from datetime import UTC, datetime

    from zoo.config import parsed
    from zoo.store.database import Store
    from zoo.store.pruning import prune_pass_runs

    moment = max(time.time() - parsed("--older-than", "time", older_than), 0)
    if not older_than.strip()[-1].isalpha():  # Elsewhere that is seconds, which nobody means here.
        raise UserError(f"--older-than needs a unit. For days, write {older_than.strip()}d.")
    opened = Store.open(session.store_path)
    was = opened.path.stat().st_size
    before = datetime.fromtimestamp(moment, UTC).replace(tzinfo=None)
    rows, now = prune_pass_runs(opened, before, keep, dry), opened.path.stat().st_size
    if as_json:
        terminal.print_json({"pass_runs": rows, "bytes_before": was, "bytes": now})
    elif rows and not dry:
        sizes = f"{was / 2**20:,.0f} → {now / 2**20:,.0f} MiB"
        terminal.out.print(f"Removed {count(rows, 'pass run')}: {sizes}.")
    else:
        terminal.out.print(
            f"{count(rows, 'pass run')} to remove, older than {older_than} and not of the last "
            f"{count(keep, 'build')}."
        )
