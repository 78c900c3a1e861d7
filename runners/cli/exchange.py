"""zoowatch export, and zoowatch import"""

from pathlib import Path
from typing import Annotated

import typer

from runners.cli import options, terminal
from zoo.words import count


def export(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A new one, or an earlier export.")
    ],
    share: Annotated[
        bool,
        typer.Option(
            "--share",
            help="Leave out commit messages, authors, links, commands, hosts, logs and IR.",
        ),
    ] = False,
    builds: Annotated[
        list[str] | None,
        typer.Option("--build", metavar="SPEC", help="Only this build. Repeatable."),
    ] = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Write the store's results as Parquet files."""
    from zoo.store.exchange import export_results

    opened = options.open_store(config, store)
    labels = [options.find_build(opened, text, config).label for text in builds or []]
    manifest = export_results(opened, options.full_path(folder), labels, share)
    if as_json:
        terminal.print_json(manifest)
    else:
        terminal.out.print(
            f"Exported {count(manifest['rows']['attempts'], 'attempt')} to {folder}, "
            f"{'for sharing' if share else 'with commit messages, logs and IR'}."
        )


def import_(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="What `export` wrote.")],
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
    store: options.StoreOption = None,
) -> None:
    """Add an export's results to the store. Importing one twice changes nothing."""
    from zoo.store.database import Store
    from zoo.store.exchange import import_results, read_manifest

    total = read_manifest(options.full_path(folder))["rows"].get("attempts", 0)
    opened = Store.create(options.locate(config, store)[1])
    new, restored = import_results(opened, options.full_path(folder))
    if as_json:
        terminal.print_json({"imported": new, "known": total - new, "restored": restored})
    else:
        back = f", of which {restored:,} got their pass runs back" * bool(restored)
        terminal.out.print(f"Imported {count(new, 'attempt')}; {total - new:,} were known{back}.")
