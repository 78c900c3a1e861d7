"""A proposal as the text of a config."""

import json
import re
from pathlib import PurePosixPath

from zoowatch.runners.init.proposal import PIPELINE, Proposal

_WIDTH = 100


def config_text(proposal: Proposal, repo: str, suite: str) -> str:
    sections = [_compiler(proposal, repo), _pipeline(proposal), _watch(proposal, suite)]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _compiler(proposal: Proposal, repo: str) -> list[str]:
    name = proposal.name
    lines = [
        f"[compilers.{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else _quoted(name)}]",
        f"runner = {_quoted(proposal.runner)}  # The adapter that drives it.",
        f"repo = {_quoted(repo)}  # Only read. Uncommitted work is not tested.",
    ]
    if proposal.build is None:
        lines.append("# With no `build`, each commit is installed as a Python package.")
    elif proposal.build:
        lines.append("# Run in a checkout of each commit. Add the options that your project needs.")
        lines.append(_array("build", proposal.build))
    else:
        lines.append("build = []  # Nothing to build.")
    if proposal.python_path:
        path = ":".join(str(PurePosixPath("{checkout}", each)) for each in proposal.python_path)
        lines.append("# {checkout} is the folder of the commit under test.")
        lines.append(f"env = {{ PYTHONPATH = {_quoted(path)} }}")
    if proposal.requires:
        lines.append("# Installed beside it, with the dependencies in its pyproject.toml.")
        lines.append(_array("requires", proposal.requires))
    # No name proves that nothing reads a file, now or in a later commit. Only the user knows.
    lines.append("# Commits that differ only here are not tested again. Name nothing that is read.")
    lines.append('# ignore = ["docs"]')
    return lines


def _pipeline(proposal: Proposal) -> list[str]:
    if proposal.holds_compiler:
        return []
    if not proposal.passes:
        return [
            "# No pass was found. Until you name yours here, `watch` and `gate` refuse to run.",
            f"# [pipelines.{PIPELINE}]",
            '# passes = ["MODULE:FUNCTION"]',
        ]
    return [
        f"[pipelines.{PIPELINE}]",
        "# Run on each model before it is compiled. Check the order, and add any that are missing.",
        _array("passes", proposal.passes),
    ]


def _watch(proposal: Proposal, suite: str) -> list[str]:
    return [
        "[watch]  # What `zoowatch watch` and `zoowatch gate` run.",
        f"follow = {_quoted(f'{proposal.name}@git:{proposal.branch}')}",
        _array("models", [suite]) + "  # Add your own files and folders.",
        _array("pipelines", proposal.pipelines),
    ]


def _array(key: str, items: list[str]) -> str:
    line = f"{key} = [{', '.join(map(_quoted, items))}]"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"{key} = [", *(f"    {_quoted(item)}," for item in items), "]"])


def _quoted(text: str) -> str:
    """JSON's strings are TOML's, but for the one control character that JSON leaves as it is."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
