"""zoowatch sql"""

from typing import Annotated

from typer import Argument

from zoowatch.runners.cli import options, terminal


@options.with_session()
def sql(
    session: options.Session,
    query: Annotated[str, Argument(metavar="QUERY", help="One SELECT, in DuckDB's SQL.")],
    as_json: options.Json = False,
) -> None:
    """Query the stored results with SQL, read-only.

    The views are results, passes, builds, searches, culprits, timings, rounds and
    acknowledgements. To list the columns of one, query "DESCRIBE results".
    """
    from zoowatch.zoo.store.queries import user_query

    if as_json:
        terminal.print_json(session.sql(query))
        return
    with session.workspace() as workspace:
        columns, rows = user_query(workspace.existing_store, query)
    table = terminal.table(*columns)
    for row in rows:
        table.add_row(*("" if value is None else terminal.plain(str(value)) for value in row))
    terminal.out.print(table)
