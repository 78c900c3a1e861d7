import shlex

import pytest
import typer

from tests.support import reference
from zoowatch.runners.cli.commands import COMMANDS, GROUPS
from zoowatch.runners.cli.main import app
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.queries import user_query
from zoowatch.zoo.support.errors import UserError


def test_the_reference_is_up_to_date():
    remedy = "Run: python -m tests.support.reference"
    assert reference.PAGE.read_text() == reference.reference(), remedy


def test_help_lists_each_command_in_its_group_with_its_whole_summary(project):
    listed = " ".join(project.zoowatch("--help").stdout.split())
    for title, group in GROUPS.items():
        rows = (f"{each.name} {each.function.__doc__.splitlines()[0]}" for each in group)
        assert f"{title}: {' '.join(rows)}" in listed


@pytest.mark.parametrize("listed", COMMANDS, ids=lambda each: each.name)
def test_a_commands_help_has_an_example_that_parses(listed):
    command = typer.main.get_command(app).commands[listed.name]
    context = command.make_context(listed.name, shlex.split(listed.example)[1:])
    assert f"zoowatch {listed.example}" in command.get_help(context)


def test_sql_names_every_view_in_its_help_and_in_its_errors(project):
    store = Store.create(project.store)
    query = "SELECT view_name FROM duckdb_views() WHERE schema_name = 'main' AND NOT internal"
    views = {name for (name,) in user_query(store, query)[1]}
    with pytest.raises(UserError) as refusal:
        user_query(store, "FROM nowhere")
    for text in (project.zoowatch("sql", "--help").stdout, str(refusal.value)):
        named = text.partition("The views are")[2].partition(".")[0].replace(",", " ").split()
        assert set(named) == views | {"and"}
