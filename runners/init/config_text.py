"""Writes a proposal as the text of a config, with comments for its first reader."""

from pathlib import PurePosixPath

import tomlkit
from tomlkit.items import Array, Item, Table

from zoowatch.runners.init.proposal import PIPELINE, Proposal
from zoowatch.zoo.config.values import NEAREST

_LONGEST_ARRAY = 88  # characters on one line, which leaves room for its key


def config_text(proposal: Proposal, repo: str, suite: str) -> str:
    """Return the config that tests the clone at the path `repo` on the models of `suite`."""
    document = tomlkit.document()
    document["compilers"] = {proposal.name: _compiler(proposal, repo)}
    if proposal.passes:
        document["pipelines"] = {PIPELINE: _pipeline(proposal)}
    elif not proposal.holds_compiler:
        document.add(tomlkit.nl())
        for line in (
            "No pass was found. Until you name yours here, `watch` and `gate` refuse to run.",
            f"[pipelines.{PIPELINE}]",
            'passes = ["MODULE:FUNCTION"]',
        ):
            document.add(tomlkit.comment(line))
    document["watch"] = _watch(proposal, suite)
    return tomlkit.dumps(document)


def _compiler(proposal: Proposal, repo: str) -> Table:
    table = tomlkit.table()
    table["runner"] = _commented(tomlkit.string(proposal.runner), "The adapter that drives it.")
    table["repo"] = _commented(tomlkit.string(repo), "Only read. Uncommitted work is not tested.")
    if proposal.on_libraries:
        _say(table, "Nothing is built: each commit's Python runs on a release's native libraries.")
        _say(table, "To test native code too, write a config with `init --no-libraries`.")
        table["libraries"] = NEAREST
    elif proposal.build is None:
        _say(table, "With no `build`, each commit is installed as a Python package.")
    elif proposal.build:
        _say(table, "Run in a checkout of each commit. Add the options that your project needs.")
        table["build"] = _array(proposal.build)
    else:
        table["build"] = _commented(_array([]), "Nothing to build.")
    if proposal.python_path:
        folders = [str(PurePosixPath("{checkout}", folder)) for folder in proposal.python_path]
        environment = tomlkit.inline_table()
        environment["PYTHONPATH"] = ":".join(folders)
        _say(table, "{checkout} is the folder of the commit under test.")
        table["env"] = environment
    if proposal.requires:
        _say(table, "Installed beside it, with the dependencies in its pyproject.toml.")
        table["requires"] = _array(proposal.requires)
    # No name proves that nothing reads a file, now or in a later commit. Only the user knows.
    _say(table, "Commits that differ only here are not tested again. Name nothing that is read.")
    _say(table, 'ignore = ["docs"]')
    return table


def _pipeline(proposal: Proposal) -> Table:
    table = tomlkit.table()
    _say(
        table,
        "Run on each model before it is compiled. Check the order, and add any that are missing.",
    )
    table["passes"] = _array(proposal.passes)
    return table


def _watch(proposal: Proposal, suite: str) -> Item:
    table = tomlkit.table()
    table["follow"] = f"{proposal.name}@git:{proposal.branch}"
    table["models"] = _commented(_array([suite]), "Add your own files and folders.")
    table["pipelines"] = _array(proposal.pipelines)
    return _commented(table, "What `zoowatch watch` and `zoowatch gate` run.")


def _array(texts: list[str]) -> Array:
    array = tomlkit.array()
    array.extend(texts)
    return array.multiline(len(array.as_string()) > _LONGEST_ARRAY)


def _say(table: Table, comment: str) -> None:
    table.add(tomlkit.comment(comment))


def _commented(item: Item, comment: str) -> Item:
    item.comment(comment)
    return item
