"""Makes docs/reference/commands.md from the commands' help and the config's docstrings.

python -m tests.support.reference
"""

import ast
import inspect
import json
import re
import typing
from itertools import pairwise

import typer

from tests.support.project import ROOT
from zoowatch.runners.cli.commands import GROUPS
from zoowatch.runners.cli.main import app
from zoowatch.zoo.config import Config, values
from zoowatch.zoo.config.sections.base import Section

PAGE = ROOT / "docs/reference/commands.md"
SHARED = ("as_json", "config", "store", "verbose")
OPENING = """# Command and config reference

This page is made from the code. To change it, edit the help in `runners/cli/` or the docstrings in
`zoo/config/sections/`, and run `python -m tests.support.reference`.

# Commands

Every command takes these options. `dashboard` prints no result, and so has no `--json`.
"""
CONFIG = """# The config

`zoowatch.toml` is optional, and so is each of its sections. Paths start from the file's folder.
Write a time as `"90s"`, `"10m"`, `"2h"` or `"30d"`, a size as `"8GiB"`, and a day as `2027-01-31`.
[zoowatch.example.toml](../../data/zoowatch.example.toml) is a whole config to copy from.
"""


def prose(text):
    paragraphs = (" ".join(each.split()) for each in inspect.cleandoc(text).split("\n\n"))
    return re.sub(r"docs/(\w+/\w+\.md)", r"[\1](../\1)", "\n\n".join(paragraphs))


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |\n" for row in lines)


def option_row(option):
    assert option.help, f"{option.name} has no help"
    text = option.help
    if option.param_type_name == "argument":
        name = option.metavar + ("..." if option.nargs == -1 else "")
    else:
        name = ", ".join([*option.opts, *option.secondary_opts])
        name += "" if option.is_flag else f" {option.metavar or 'FORMAT'}"
        text += f" Default: {option.default}." if option.default and not option.is_flag else ""
        text += f" Also `${option.envvar}`." if option.envvar else ""
    return [f"`{name}`", text + (" Required." if option.required else "")]


def commands():
    parsed = typer.main.get_command(app).commands
    shared = {each.name: each for each in parsed["run"].params if each.name in SHARED}
    yield table(["option", "meaning"], map(option_row, shared.values()))
    for title, group in GROUPS.items():
        yield f"## {title}\n"
        for listed in group:
            command = parsed[listed.name]
            own = [
                p for p in command.params if p.name not in shared or p.help != shared[p.name].help
            ]
            yield f"### `zoowatch {listed.name}`\n\n{prose(command.help)}\n"
            yield f"Example: `zoowatch {listed.example}`\n"
            yield table(["argument or option", "meaning"], map(option_row, own))


def key_docstrings(section):
    (body,) = (each.body for each in ast.parse(inspect.getsource(section)).body)
    return {
        key.target.id: text.value.value
        for key, text in pairwise(body)
        if isinstance(key, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def default_of(section, key):
    field = section.model_fields[key]
    kind = typing.get_type_hints(section, include_extras=True)[key]
    if field.is_required():
        return "required"
    if not field.default and field.default not in (False, 0):
        return ""
    if kind == values.Memory:
        return f'`"{field.default >> 30}GiB"`'
    if kind == values.Seconds:
        hours, minutes = divmod(field.default / 60, 60)
        return f'`"{field.default / 60:g}m"`' if minutes else f'`"{hours:g}h"`'
    return f"`{json.dumps(field.default)}`"


def config():
    for name, field in sorted(Config.model_fields.items()):
        kinds = [field.annotation, *typing.get_args(field.annotation)]
        (section,) = (each for each in kinds if each in Section.__subclasses__())
        heading = f"{name}.NAME" if typing.get_origin(field.annotation) is dict else name
        texts = key_docstrings(section)
        rows = [[f"`{k}`", default_of(section, k), prose(texts[k])] for k in section.model_fields]
        yield f"## `[{heading}]`\n\n{prose(section.__doc__)}\n"
        yield table(["key", "default", "meaning"], rows)


def reference():
    return "\n".join([OPENING, *commands(), CONFIG, *config()])


if __name__ == "__main__":
    PAGE.write_text(reference())
