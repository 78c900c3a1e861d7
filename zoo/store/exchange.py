"""Moves results between stores, as a folder of Parquet files with a manifest."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
import pyarrow
import pyarrow.parquet

from zoowatch.zoo.store import database, sharing
from zoowatch.zoo.store.connections import Connection, quoted
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.ingest import KEYS, last_attempt, restate
from zoowatch.zoo.store.migrations import newest_format
from zoowatch.zoo.support.cache import READY, cache_entry, make_once
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.hashing import Stamp, digest, tree_digest
from zoowatch.zoo.support.locks import turn
from zoowatch.zoo.support.words import count

MANIFEST = database.EXPORT_MANIFEST
_VIEW = "results.duckdb"
_ROWS_AT_ONCE = 100_000

# What belongs to the builds in `wanted`.
_SELECTIONS = {
    "builds": "label IN (FROM wanted)",
    "inventories": "build_id IN (SELECT id FROM raw.builds WHERE label IN (FROM wanted))",
    "jobs": "build IN (FROM wanted)",
    "models": "id IN (SELECT model_id FROM raw.jobs WHERE build IN (FROM wanted))",
    "attempts": "job IN (SELECT key FROM raw.jobs WHERE build IN (FROM wanted))",
    "pass_runs": """attempt IN (
        SELECT number FROM raw.attempts JOIN raw.jobs ON job = key WHERE build IN (FROM wanted)
    )""",
    "commits": "true",
    "machines": """id IN (
        SELECT machine FROM raw.attempts JOIN raw.jobs ON job = key WHERE build IN (FROM wanted)
    )""",
    "timings": "old IN (FROM wanted) AND new IN (FROM wanted)",
    "blames": "job IN (SELECT key FROM raw.jobs WHERE build IN (FROM wanted))",
    "bundles": "job IN (SELECT key FROM raw.jobs WHERE build IN (FROM wanted))",
    "rounds": "head IN (FROM wanted)",
    "zoos": "id IN (SELECT zoo FROM raw.rounds WHERE head IN (FROM wanted))",
    "reported": "build IN (FROM wanted)",
    "announcements": "head IN (FROM wanted)",
    "deliveries": "announcement IN (SELECT id FROM raw.announcements WHERE head IN (FROM wanted))",
    "acknowledgements": """id IN (
        SELECT id FROM (SELECT id, unnest(jobs) AS job FROM raw.acknowledgements)
        WHERE job.build IN (FROM wanted)
    )""",
    "lapses": "true",
    "patches": "new IN (FROM wanted)",
    "removals": """name IN (
        SELECT unnest([model, pipeline]) FROM raw.jobs WHERE build IN (FROM wanted)
    )""",
    "searches": "good IN (FROM wanted) AND bad IN (FROM wanted)",
    "runs": """id IN (
        SELECT a.run FROM raw.attempts a JOIN raw.jobs ON job = key WHERE build IN (FROM wanted)
        UNION SELECT run FROM raw.jobs WHERE build IN (FROM wanted)
    )""",
}
# Of two rows of these tables with one key, the later arrival is kept. In the others, ours is.
_CHANGING = (
    "runs", "searches", "rounds", "jobs", "reported", "removals", "acknowledgements", "deliveries",
)  # fmt: skip


def export_results(
    store: Store, folder: Path, labels: Sequence[str], share: bool
) -> dict[str, Any]:
    """Export the builds with these `labels`, or else all, to `folder`. Returns the manifest."""
    if folder.exists() and not _holds_only_an_export(folder):
        raise UserError(f"{folder} holds other things. Name a new folder, or an earlier export.")
    if not share and (folder / MANIFEST).exists() and read_manifest(folder).get("shared"):
        raise UserError(f"{folder} is an export for sharing. Add --share, or name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as draft, store.reading() as connection:
        rows = {}
        for table in _SELECTIONS:
            rows[table] = _write_table(connection, table, labels, share, Path(draft))
        manifest = {
            "format": newest_format(),
            "recorded": f"{datetime.now(UTC):%F}",
            "shared": share,
            "rows": rows,
        }
        if loss := _loss(folder, Path(draft), share):
            raise UserError(
                f"The export in {folder} holds {loss}, and is left as it was. "
                "Name another folder, or remove that one."
            )
        # The manifest goes first and comes last, so that half an export is never taken for one.
        (folder / MANIFEST).unlink(missing_ok=True)
        for file in list(folder.iterdir()):
            file.unlink()
        for file in Path(draft).iterdir():
            shutil.move(file, folder / file.name)
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    return manifest


def _holds_only_an_export(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    tables = set(_SELECTIONS)
    with contextlib.suppress(UserError):  # Half an export has no manifest.
        tables.update(read_manifest(folder)["rows"])  # Another format has other tables.
    ours = {f"{table}.parquet" for table in tables} | {MANIFEST}
    return all(file.name in ours for file in folder.iterdir())


def _loss(earlier: Path, draft: Path, share: bool) -> str | None:
    """Say what would be lost if `draft` replaced the export in `earlier`, perhaps the only copy."""
    if not (earlier / MANIFEST).exists():
        return None
    if share and not read_manifest(earlier).get("shared"):
        return "the logs and IR that --share leaves out"
    try:
        was_pruned = _pruned_by_attempt(earlier)
        is_pruned = _pruned_by_attempt(draft)
        lost_bundles = _jobs_with_bundles(earlier) - _jobs_with_bundles(draft)
    except (OSError, pyarrow.ArrowException):  # A damaged one is of no use.
        return None
    if lost := was_pruned.keys() - is_pruned.keys():
        return f"{count(len(lost), 'attempt')} that this one lacks"
    if any(is_pruned[attempt] and not was_pruned[attempt] for attempt in was_pruned):
        return "pass runs that have since been pruned"
    if lost_bundles:
        return "bundles that have since been pruned"
    return None


def _jobs_with_bundles(folder: Path) -> set[str]:
    if not (folder / "bundles.parquet").exists():  # The first format had none.
        return set()
    with (folder / "bundles.parquet").open("rb") as content:
        return set(pyarrow.parquet.ParquetFile(content).read(["job"])["job"].to_pylist())


def _pruned_by_attempt(folder: Path) -> dict[str, bool]:
    with (folder / "attempts.parquet").open("rb") as content:
        rows = pyarrow.parquet.ParquetFile(content).read(["id", "pruned"]).to_pylist()
    return {row["id"]: bool(row.get("pruned")) for row in rows}


def _write_table(
    connection: Connection, table: str, labels: Sequence[str], share: bool, into: Path
) -> int:
    """Write the rows of `table` that belong to `labels` as Parquet, and return how many."""
    query = f"FROM raw.{table}"
    parameters = None
    if labels:
        query = f"WITH wanted AS (SELECT unnest(?)) {query} WHERE {_SELECTIONS[table]}"
        parameters = [labels]
    if share and table in sharing.LEFT_OUT:
        query += " LIMIT 0"
    batches = connection.sql(query, params=parameters).to_arrow_reader(_ROWS_AT_ONCE)
    rows = 0
    with pyarrow.parquet.ParquetWriter(
        into / f"{table}.parquet", batches.schema, compression="zstd"
    ) as writer:
        for batch in batches:
            writer.write(sharing.redacted(table, batch) if share else batch)
            rows += batch.num_rows
    return rows


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = dict(json.loads((folder / MANIFEST).read_bytes()))
        version = int(manifest["format"])
        dict(manifest["rows"])  # It raises unless they are there.
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise UserError(
            f"{folder} is not a whole export: it has no readable {MANIFEST}. "
            "Name a folder that `zoowatch export` wrote, with all its files."
        ) from error
    if version > newest_format():
        raise UserError(f"{folder} was exported by a newer zoowatch. Upgrade zoowatch.")
    return manifest


def import_results(store: Store, folder: Path) -> tuple[int, int]:
    """Add the export in `folder` to `store`, all or nothing.

    An attempt that the store has is kept as it is, even if it came from a shared export, but it
    gets back its pruned pass runs. Returns how many attempts were new, and how many got those back.
    """
    manifest = read_manifest(folder)
    with tempfile.TemporaryDirectory() as scratch:
        # Through a store of the export's own format, which the migrations bring up to ours.
        staged = Store.of_format(Path(scratch, "incoming.duckdb"), manifest["format"])
        with staged.writing(migrate=False) as connection:
            _load(connection, folder, manifest)
        staged.catch_up()
        with store.writing() as connection:
            connection.execute(f"ATTACH {quoted(staged.path)} AS theirs (READ_ONLY)")
            return _merge(connection)


def _load(connection: Connection, folder: Path, manifest: dict[str, Any]) -> None:
    """Fill an empty store of the export's own format with the files in `folder`."""
    tables = connection.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'raw'")
    for (table,) in tables.fetchall():
        file = folder / f"{table}.parquet"
        try:
            with file.open("rb") as content:  # DuckDB would read a * or [ in its path as a pattern.
                parquet = pyarrow.parquet.ParquetFile(content)
                if parquet.metadata.num_rows != manifest["rows"].get(table):
                    raise OSError("it does not match the manifest")
                for batch in parquet.iter_batches(_ROWS_AT_ONCE):
                    connection.register("incoming", pyarrow.table(batch))
                    connection.execute(f"INSERT INTO raw.{table} BY NAME FROM incoming")
        except (OSError, pyarrow.ArrowException, duckdb.Error) as error:
            raise UserError(f"Cannot import {file}: {error}. Copy or export it again.") from error


def _merge(connection: Connection) -> tuple[int, int]:
    """Add the attached store `theirs` to ours, and return what `import_results` does."""
    connection.begin()
    last = last_attempt(connection)
    for table, key in KEYS.items():
        same = " AND ".join(f"ours.{column} = new.{column}" for column in key)
        ours = f"raw.{table} ours"
        new = f"theirs.raw.{table} new"
        if table in _CHANGING:
            older = "ours.arrival < new.arrival"
            connection.execute(f"DELETE FROM {ours} USING {new} WHERE {same} AND {older}")
        connection.execute(f"INSERT INTO raw.{table} FROM {new} ANTI JOIN {ours} ON {same}")
    connection.execute("""
        CREATE TEMPORARY TABLE renumbering AS
        SELECT number AS old, row_number() OVER (ORDER BY number)
            + (SELECT coalesce(max(number), 0) FROM raw.attempts) AS new
        FROM theirs.raw.attempts ANTI JOIN raw.attempts ours USING (id);

        INSERT INTO raw.attempts SELECT a.* REPLACE (new AS number)
        FROM theirs.raw.attempts a JOIN renumbering ON number = old ORDER BY new;

        CREATE TEMPORARY TABLE restoring AS
        SELECT whole.number AS old, ours.number AS new
        FROM theirs.raw.attempts whole JOIN raw.attempts ours USING (id)
        WHERE ours.pruned AND whole.pruned IS NULL;

        UPDATE raw.attempts SET pruned = NULL WHERE number IN (SELECT new FROM restoring);

        INSERT INTO raw.pass_runs SELECT p.* REPLACE (new AS attempt)
        FROM theirs.raw.pass_runs p JOIN (FROM renumbering UNION ALL FROM restoring)
        ON attempt = old ORDER BY new, seq;
    """)
    restate(connection, last)
    query = "SELECT (SELECT count(*) FROM renumbering), (SELECT count(*) FROM restoring)"
    ((added, restored),) = connection.sql(query).fetchall()
    connection.commit()
    return added, restored


def recording_day(store: Store) -> str | None:
    """Return the day of the export that `store` shows, if `viewing` made it."""
    home = store.path.parent
    is_ours = (home / MANIFEST).exists() and (home / READY).exists()
    return str(read_manifest(home).get("recorded")) if is_ours else None


def viewing(folder: Path) -> Path:
    """Return the path of a store, in the cache, that holds just the export in `folder`."""
    manifest = read_manifest(folder)

    def fill(home: Path) -> None:
        import_results(Store.create(home / _VIEW), folder)
        (home / MANIFEST).write_text(json.dumps(manifest))

    return _in_the_cache(tree_digest(folder), fill)


def path_to_read(path: Path) -> Path:
    """Return the store's file from which a command that only reads gets what is at `path`.

    That is a view in the cache for an export, and for an old store that we may not upgrade.
    """
    if path.is_dir():
        return viewing(path)
    store = Store(path)
    if not store.exists() or store.is_writable or not store.is_outdated():
        return path
    files = [file for file in (store.path, Path(f"{store.path}.wal")) if file.exists()]
    spooled = store.spool.waiting()

    def fill(home: Path) -> None:
        copy = Store(home / _VIEW)
        copy.spool.folder.mkdir()
        with turn(store.path, write=False):
            for file in files:
                shutil.copyfile(file, home / file.name.replace(store.path.name, _VIEW, 1))
            for file in spooled:
                shutil.copyfile(file, copy.spool.folder / file.name)
        copy.catch_up()

    return _in_the_cache([str(store.path), Stamp.of(files + spooled).marks], fill)


def _in_the_cache(source: object, fill: Callable[[Path], None]) -> Path:
    """Return the view of `source`, which `fill` makes once for each schema."""
    schema = tree_digest(Path(database.__file__).parent, (".sql",))
    return make_once(cache_entry("exports", digest(source, schema)), fill) / _VIEW
