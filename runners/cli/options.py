"""Options and exit statuses that the commands share."""

import re
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zoo.errors import UserError

if TYPE_CHECKING:
    from zoo.analysis.verdicts import Verdict
    from zoo.builds import Build
    from zoo.config import Config
    from zoo.store.database import Store


class Exit(IntEnum):
    DONE = 0
    REGRESSIONS = 1
    BAD_INPUT = 2
    NO_VERDICT = 3

    @classmethod
    def of(cls, verdict: "Verdict", mistakes: Sequence[str] = ()) -> "Exit":
        if verdict == "regressions":
            return cls.REGRESSIONS
        if mistakes:
            return cls.BAD_INPUT
        return cls.DONE if verdict == "clean" else cls.NO_VERDICT


ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The config. Default: ./zoowatch.toml, if any."),
]
StoreOption = Annotated[
    Path | None,
    typer.Option(
        "--store",
        metavar="FILE",
        help="The results. Default: ZOOWATCH_STORE, or data/results.duckdb beside the config.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
PipelinesOption = Annotated[
    list[str] | None,
    typer.Option("--pipeline", metavar="NAME", help="A built-in one, or your own. Repeatable."),
]
TargetsOption = Annotated[
    list[str] | None,
    typer.Option("--target", metavar="T", help="Default: the compiler's CPU target. Repeatable."),
]
TagsOption = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="Only models with this tag. Repeatable."),
]
CpusOption = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        metavar="N",
        min=1,
        envvar="ZOOWATCH_JOBS",
        help="Jobs at once. Default: one per core.",
    ),
]

ConfirmOption = Annotated[
    bool | None,
    typer.Option(
        "--confirm/--no-confirm",
        envvar="ZOOWATCH_CONFIRM",
        help="Time suspected slowdowns on both builds. Default: yes, or as in [latency].",
    ),
]
ModelsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[MODEL]...",
        help="A suite (smoke, frontends, hub, qnn, onnx-node and more), SUITE:PATTERN, a name from "
        "the config, a file, a folder, or hf:ORG/REPO/FILE. Default: the config's, or smoke.",
    ),
]
ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="As for run, or a name from the results.")
]
PipelineOption = Annotated[
    str | None, typer.Option("--pipeline", metavar="NAME", help="Default: one in which it failed.")
]
TargetOption = Annotated[str | None, typer.Option("--target", metavar="T", help="Its target.")]
AddressOption = Annotated[
    str | None,
    typer.Option("--address", metavar="HOST:PORT", help="A Ray cluster to use, or auto."),
]

# --config and --store, where they stand before the command's name.
defaults: dict[str, Path | None] = {}


def locate(config: Path | None, store: Path | None) -> "tuple[Config, Path]":
    from zoo.config import load_config, store_path

    loaded = load_config(config or defaults.get("config"))
    return loaded, store_path(loaded, store or defaults.get("store"))


def open_store(config: Path | None, store: Path | None) -> "Store":
    from zoo.store.database import Store

    return Store.open(store_to_read(config, store))


def store_to_read(config: Path | None, store: Path | None) -> Path:
    """An export can be read as it is."""
    path = locate(config, store)[1]
    if not path.is_dir():
        return path
    from zoo.store.exchange import viewing

    return viewing(path)


def find_build(opened: "Store", text: str, config: Path | None) -> "Build":
    """A stored build. The repository is asked only for a name such as HEAD: commits outlive it."""
    from runners.builds.catalog import Catalog
    from zoo.specs import parse_single
    from zoo.store import queries

    spec = parse_single(text)
    if spec.kind == "git" and not re.fullmatch(r"[0-9a-f]{7,}", spec.revision):
        (spec,) = Catalog(locate(config, None)[0], print).expand([text])
    return queries.find_build(opened, str(spec))


def location_flags(config: Path | None, store: Path | None) -> list[str]:
    """What another command needs to find the same store."""
    given = {"config": config or defaults.get("config"), "store": store or defaults.get("store")}
    return [word for name, path in given.items() if path for word in (f"--{name}", str(path))]


def seconds(flag: str, text: str) -> float:
    import pydantic

    from zoo.config import Seconds

    try:
        return float(pydantic.TypeAdapter(Seconds).validate_python(text))
    except pydantic.ValidationError:
        raise UserError(
            f"{flag} takes a time above zero, such as 90s, 10m, 2h or 30d, not {text!r}."
        ) from None


def config_file(config: Path | None) -> Path | None:
    from zoo.config import FILE_NAME

    named = full_path(config or defaults.get("config") or Path(FILE_NAME))
    return named if named.exists() else None


def full_path(path: Path) -> Path:
    from zoo.config import local_path

    return local_path(path, Path.cwd())
