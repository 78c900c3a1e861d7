"""zoowatch sql"""

from typing import Annotated

import typer

from runners.cli import options, terminal


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT, in DuckDB's SQL.")],
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Query the store, read-only. Its views are results, passes and builds."""
    from zoo.store.queries import user_query

    columns, rows = user_query(options.open_store(config, store), query)
    if as_json:
        # A JSON object cannot hold a name twice.
        names = [
            f"{n}_{columns[:i].count(n)}" if n in columns[:i] else n for i, n in enumerate(columns)
        ]
        terminal.print_json([dict(zip(names, row, strict=True)) for row in rows])
        return
    table = terminal.table(*columns)
    for row in rows:
        table.add_row(*("" if value is None else terminal.plain(str(value)) for value in row))
    terminal.out.print(table)
