"""zoowatch export, and zoowatch import"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.words import count


@options.with_session()
def export(
    session: options.Session,
    folder: Annotated[
        Path, Argument(metavar="FOLDER", help="A new folder, or an earlier export to replace.")
    ],
    share: Annotated[
        bool,
        Option(
            "--share",
            help="Leave out commit messages, authors, links, commands, hosts, logs and IR.",
        ),
    ] = False,
    builds: Annotated[
        list[str] | None, Option("--build", metavar="SPEC", help="Only this build. Repeatable.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write the store's results as Parquet files."""
    from zoowatch.zoo.store.exchange import export_results

    with session.workspace() as workspace:
        labels = [workspace.stored_build(text).label for text in builds or []]
        manifest = export_results(workspace.existing_store, local_path(folder), labels, share)
    if as_json:
        terminal.print_json(manifest)
    else:
        terminal.out.print(
            f"Exported {count(manifest['rows']['attempts'], 'attempt')} to {folder}, "
            f"{'for sharing' if share else 'with commit messages, logs and IR'}."
        )


@options.with_session()
def import_(
    session: options.Session,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A folder that `export` wrote.")],
    as_json: options.Json = False,
) -> None:
    """Add an export's results to the store.

    Importing the same export twice changes nothing.
    """
    from zoowatch.zoo.store.acknowledgements import standing_acknowledgements
    from zoowatch.zoo.store.database import Store
    from zoowatch.zoo.store.exchange import import_results, read_manifest

    total = read_manifest(local_path(folder))["rows"].get("attempts", 0)
    store = Store.create(session.store_path)
    earlier = {excuse.id for excuse in standing_acknowledgements(store)}
    new, restored = import_results(store, local_path(folder))
    new_excuses = {excuse.id for excuse in standing_acknowledgements(store)} - earlier
    if as_json:
        terminal.print_json({"imported": new, "known": total - new, "restored": restored})
    else:
        back = f", of which {restored:,} got their pass runs back" if restored else ""
        terminal.out.print(
            f"Imported {count(new, 'attempt')}; the store already had {total - new:,}{back}."
        )
    if new_excuses:  # They change verdicts here.
        brought = count(len(new_excuses), "acknowledgement")
        listing = terminal.command_line("ack", "--list", *options.location_flags())
        terminal.say(f"The export brought {brought}. See: {listing}")
