"""Reads zoowatch.toml and the options that are written like its values, and explains mistakes."""

import codecs
import os
import re
import tomllib
import typing
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, ByteSize, Field

from zoowatch.zoo.config import values
from zoowatch.zoo.config.sections import Config
from zoowatch.zoo.config.values import Day, Seconds
from zoowatch.zoo.records.manifests import built_in_manifests
from zoowatch.zoo.support import limits
from zoowatch.zoo.support.errors import UserError, suggest
from zoowatch.zoo.support.paths import local_path

FILE_NAME = "zoowatch.toml"


def load_config(path: Path | None = None, folder: Path | None = None) -> Config:
    """Its relative paths start from `folder`, or else from its own."""
    if path is None and not Path(FILE_NAME).exists():
        return Config()
    path = local_path(path or FILE_NAME)
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIG_BYTES + 1)
        if len(content) > limits.CONFIG_BYTES:
            raise UserError(
                f"{path} is over {limits.CONFIG_BYTES >> 20} MiB, which is too large for a config. "
                "Instead of listing many models, name their folder."
            )
        text = _decode(content)
        table = tomllib.loads(text)
        config = Config.model_validate(table, context={"folder": folder or path.parent})
    except OSError as error:
        raise UserError(f"Cannot read the config {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        # Quoted in ASCII, so that a no-break space or a curly quote shows. A URL may be secret.
        shown = re.sub(r"://.*", "://...", text.split("\n")[int(place[1]) - 1]) if place else ""
        shown = values.GITHUB_TOKEN.sub("...", re.sub(r"(?i)(token\w*\W).*", r"\1...", shown))
        line = f" The line is {shown[:200]!a}." if shown else ""
        raise UserError(f"{path} is not valid TOML: {error}.{line}") from error
    except RecursionError:
        raise UserError(f"{path} nests too deeply to be a config.") from None
    except pydantic.ValidationError as error:
        problems = "\n".join(f"  {_explain(problem)}" for problem in error.errors())
        raise UserError(f"{path} has a mistake:\n{problems}") from error
    except ValueError as error:  # Such as a number of thousands of digits.
        raise UserError(f"{path} is not valid TOML: {error}.") from error
    config._file, config._folder = path, folder or path.parent
    for name, entry in config.known.items():
        for word in set(entry.pipelines) - set(config.pipeline_names):
            raise UserError(
                f"{path} has a mistake:\n  known.{name}.pipelines: there is no pipeline {word!r}. "
                + suggest(word, config.pipeline_names)
            )
    # Scripts and self-tests run under these names, and on this machine.
    for name in filter(config.board, (each.targets[0] for each in built_in_manifests().values())):
        raise UserError(
            f"{path} has a mistake:\n  targets.{name}: that is a compiler's default target. Give "
            "the board a name of its own, and choose it with --target."
        )
    return config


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
    """An option's value, which is written as in the config."""
    wanted, words = _KINDS_OF_VALUE[kind]
    try:
        return pydantic.TypeAdapter(wanted).validate_python(value)
    except pydantic.ValidationError:
        raise UserError(f"{option} takes {words}, not {value!r}.") from None


def store_path(config: Config, chosen: Path | None) -> Path:
    named = chosen or os.environ.get("ZOOWATCH_STORE")
    return local_path(named) if named else config.folder / "data" / "results.duckdb"


def _decode(content: bytes) -> str:
    # Windows editors and shells write these marks.
    utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if utf16 else "utf-8-sig")


def _explain(problem: Any) -> str:
    *parents, key = (str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        where = f"in [{'.'.join(parents)}]" if parents else "at the top level"
        return f"unknown key {key!r} {where}. {suggest(key, _keys_of(parents), most=20)}"
    if problem["type"] == "missing":
        return f"[{'.'.join(parents)}] needs `{key}`. Add it."
    silent = problem["type"] == "value_error" or {"webhooks", "github"} & {*parents, key}
    given = "" if silent else f", not {problem['input']!r}"
    return f"{'.'.join([*parents, key])}: {problem['msg'].removeprefix('Value error, ')}{given}"


def _keys_of(parents: list[str]) -> list[str]:
    section: Any = Config
    for part in parents:
        arguments = typing.get_args(section)
        section = arguments[1] if arguments else section.model_fields[part].annotation
        if type(None) in typing.get_args(section):  # One that may be left out.
            section = typing.get_args(section)[0]
    return list(section.model_fields)
