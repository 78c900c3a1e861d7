"""The DuckDB store: schema, migrations, spool and queries."""
