"""zoowatch builds"""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import count

if TYPE_CHECKING:
    from zoowatch.runners.builds.pruning import CacheEntry


@options.with_session()
def builds(
    session: options.Session,
    prune: Annotated[
        bool, Option("--prune", help="Remove the least recently used entries, down to the limit.")
    ] = False,
    limit: Annotated[
        str | None,
        Option(
            "--limit", metavar="SIZE", help="The limit for --prune, such as 10GiB. 0 removes all."
        ),
    ] = None,
    retry: Annotated[
        bool, Option("--retry", help="Forget which commits did not build, to try them again.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """List or prune the cache of builds and models.

    It also lists the commits that did not build, with the end of each log.
    """
    from zoowatch.runners.builds import failures, pruning
    from zoowatch.zoo.config import parsed
    from zoowatch.zoo.support.cache import cache_folder

    size = session.config.cache.limit
    if limit is not None:
        size = parsed("--limit", "size", limit)
    removed = pruning.prune(size, grace=0) if prune else []
    if retry:
        failures.forget(*failures.remembered())
    entries = pruning.entries()
    failed = list(failures.remembered().values())
    total = sum(entry.size for entry in entries)
    rows = _rows(entries)
    if as_json:
        summary = {"bytes": total, "limit": size, "removed": len(removed)}
        terminal.print_json({"builds": rows, "failed": failed, **summary})
        return

    table = terminal.table("kind", "MiB", "last used (UTC)", "for", numeric=("MiB",))
    for row in rows:
        label = terminal.headline(abbreviate(row["label"]), 60)
        table.add_row(row["kind"], f"{row['bytes'] / 2**20:,.0f}", f"{row['used_at']:%F %R}", label)
    terminal.out.print(table)
    for failure in failed:
        heading = f"\n{abbreviate(failure['label'])} does not build. {failure['message']}"
        end_of_log = "\n".join(failure["log"].splitlines()[-5:])
        terminal.out.print(terminal.plain(heading))
        terminal.out.print(terminal.indented(end_of_log), style="dim")
    note = f" Removed {count(len(removed), 'entry', 'entries')}." if prune else ""
    terminal.out.print(
        f"\n{total / 2**30:.1f} GiB of {size / 2**30:.1f} GiB, in {cache_folder()}.{note}"
    )


def _rows(entries: "list[CacheEntry]") -> list[dict[str, Any]]:
    """Return a row for each of `entries`, but just one for a shelf with many small entries."""
    groups: dict[str, list[CacheEntry]] = {}
    for entry in entries:
        key = entry.shelf.kind if entry.shelf.is_many else entry.path
        groups.setdefault(key, []).append(entry)
    rows = []
    for group in groups.values():
        last = group[-1]
        label = last.label
        path = Path(last.path)
        if last.shelf.is_many:
            label = count(len(group), "entry", "entries")
            path = path.parent
        rows.append(
            {
                "kind": last.shelf.kind,
                "label": label,
                "entries": len(group),
                "bytes": sum(entry.size for entry in group),
                "used_at": datetime.fromtimestamp(int(last.used), UTC),
                "path": path,
            }
        )
    return rows
