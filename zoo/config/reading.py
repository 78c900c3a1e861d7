"""Reads zoowatch.toml and the options that are written like its values, and explains mistakes."""

import os
import re
import tomllib
import typing
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, ByteSize, Field

from zoowatch.zoo.config import values
from zoowatch.zoo.config.sections.top_level import Config
from zoowatch.zoo.config.values import Day, Seconds
from zoowatch.zoo.records.manifests import built_in_manifests
from zoowatch.zoo.support import limits
from zoowatch.zoo.support.errors import UserError, suggest
from zoowatch.zoo.support.paths import local_path

FILE_NAME = "zoowatch.toml"


def load_config(path: Path | None = None, folder: Path | None = None) -> Config:
    """Read the config at `path`, or else ./zoowatch.toml if there is one.

    Its relative paths start from `folder`, or else from the file's own folder.
    """
    if path is None and not Path(FILE_NAME).exists():
        return Config()
    path = local_path(path or FILE_NAME)
    folder = folder or path.parent
    table = _parse(_read_text(path), path)
    try:
        config = Config.model_validate(table, context={"folder": folder})
    except pydantic.ValidationError as error:
        problems = "\n".join(f"  {_explain(problem)}" for problem in error.errors())
        raise UserError(f"{path} has a mistake:\n{problems}") from error
    config._file = path
    config._folder = folder
    if mistake := _mistake_in_names(config):
        raise UserError(f"{path} has a mistake:\n  {mistake}")
    return config


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the config {path}: {error.strerror}.") from error
    if len(content) > limits.CONFIG_BYTES:
        raise UserError(
            f"{path} is over {limits.CONFIG_BYTES >> 20} MiB, which is too large for a config. "
            "Instead of listing many models, name their folder."
        )
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path} is not UTF-8 text, which TOML must be. Save it as UTF-8, and not as UTF-16 "
            "or in a Windows code page."
        ) from error


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message = f"{path} is not valid TOML: {error}."
        if line := _faulty_line(text, error):
            # Quoted in ASCII, so that a no-break space or a curly quote shows.
            message += f" The line is {line[:200]!a}."
        raise UserError(message) from error
    except RecursionError:
        raise UserError(f"{path} nests too deeply to be a config.") from None
    except ValueError as error:  # Such as a number of thousands of digits.
        raise UserError(f"{path} is not valid TOML: {error}.") from error


def _faulty_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Return the line of `text` that `error` is about, with URLs and tokens cut out."""
    place = re.search(r"at line (\d+)", str(error))
    if not place:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    line = re.sub(r"://.*", "://...", line)
    line = re.sub(r"(?i)(token\w*\W).*", r"\1...", line)
    return values.GITHUB_TOKEN.sub("...", line)


def _mistake_in_names(config: Config) -> str | None:
    """Check the names that depend on other sections, or on the adapters."""
    for name, entry in config.known.items():
        for pipeline in entry.pipelines:
            if pipeline not in config.pipeline_names:
                hint = suggest(pipeline, config.pipeline_names)
                return f"known.{name}.pipelines: there is no pipeline {pipeline!r}. {hint}"
    for manifest in built_in_manifests().values():
        default = manifest.targets[0]
        if config.board(default):  # Scripts and self-tests run under that name, on this machine.
            return (
                f"targets.{default}: that is a compiler's default target. Give the board a name "
                "of its own, and choose it with --target."
            )
    return None


_KINDS_OF_VALUE: dict[str, tuple[Any, str]] = {
    "time": (Seconds, "a time above zero, such as 90s, 10m, 2h or 30d"),
    "size": (ByteSize, "a size such as 10GiB"),
    "count": (pydantic.PositiveInt, "a whole number above zero"),
    "pattern": (
        Annotated[str, Field(min_length=1), AfterValidator(values.regular_expression)],
        "a regular expression",
    ),
    "day": (Day, "a day such as 2027-01-31"),
    "link": (Annotated[str, Field(pattern=r"^https?://[^\s<>]+$")], "an http(s):// address"),
    "truth": (bool, "yes or no"),
}


def parsed(option: str, kind: str, value: object) -> Any:
    """Parse the `value` of an `option`, which is written like that `kind` in the config."""
    wanted, words = _KINDS_OF_VALUE[kind]
    try:
        return pydantic.TypeAdapter(wanted).validate_python(value)
    except pydantic.ValidationError:
        raise UserError(f"{option} takes {words}, not {value!r}.") from None


def store_path(config: Config, chosen: Path | None) -> Path:
    """Return the store that was `chosen`, or else $ZOOWATCH_STORE, or else the `config`'s own."""
    named = chosen or os.environ.get("ZOOWATCH_STORE")
    return local_path(named) if named else config.folder / "data" / "results.duckdb"


def _explain(problem: Any) -> str:
    """Word one of pydantic's validation errors for the config's author."""
    location = [str(part) for part in problem["loc"]]
    *parents, key = location
    section = ".".join(parents)
    if problem["type"] == "extra_forbidden":
        where = f"in [{section}]" if parents else "at the top level"
        return f"unknown key {key!r} {where}. {suggest(key, _keys_of(parents), most=20)}"
    if problem["type"] == "missing":
        return f"[{section}] needs `{key}`. Add it."
    message = f"{'.'.join(location)}: {problem['msg'].removeprefix('Value error, ')}"
    may_be_secret = "webhooks" in location or "github" in location
    # Our own validators quote the value themselves, where that helps.
    if problem["type"] == "value_error" or may_be_secret:
        return message
    return f"{message}, not {problem['input']!r}"


def _keys_of(parents: list[str]) -> list[str]:
    """Return the keys of the section at the dotted path `parents`."""
    section: Any = Config
    for part in parents:
        if typing.get_origin(section) is dict:  # Then `part` is the NAME in [section.NAME].
            section = typing.get_args(section)[1]
        else:
            section = section.model_fields[part].annotation
        if type(None) in typing.get_args(section):  # A section that may be left out.
            section = typing.get_args(section)[0]
    return list(section.model_fields)
