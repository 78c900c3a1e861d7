"""Options that the commands share."""

import functools
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from zoowatch.runners.cli import terminal

if TYPE_CHECKING:
    from zoowatch.runners.api.session import Session as Session
    from zoowatch.zoo.reports.documents import Problem
else:
    Session = Any  # Importing it takes half a second, which --help can do without.

Config = Annotated[
    Path | None,
    Option(
        "--config", metavar="FILE", help="The config file. Default: ./zoowatch.toml, if it exists."
    ),
]
_STORE = (
    "The database of results. Default: $ZOOWATCH_STORE, or else data/results.duckdb beside the "
    "config file."
)
Store = Annotated[Path | None, Option("--store", metavar="FILE", help=_STORE)]
Verbose = Annotated[bool | None, Option("--verbose", "-v", help="Log each step to standard error.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON document.")]
_PIPELINES = "How to compile: default, composite, or a pipeline from the config. Repeatable."
Pipelines = Annotated[list[str] | None, Option("--pipeline", metavar="NAME", help=_PIPELINES)]
_TARGETS = "What to compile for. Default: the compiler's CPU target. Repeatable."
Targets = Annotated[list[str] | None, Option("--target", metavar="T", help=_TARGETS)]
Tags = Annotated[
    list[str] | None, Option("--tag", metavar="TAG", help="Only models with this tag. Repeatable.")
]
_MODELS = (
    "A suite (nightly, smoke, generated, modern, hub and more), SUITE:PATTERN, a name from the "
    "config, a file, a folder, hf:ORG/REPO or hf:ORG/REPO/FILE. Your own names go first, and "
    "builtin/SUITE is always a built-in suite. Default: the config's models, or else the built-in "
    "smoke."
)
Models = Annotated[list[str] | None, Argument(metavar="MODEL", help=_MODELS)]
_MODEL = (
    "The name of a model in the results, one model written as for `run`, or a regression's id for "
    "its smallest model."
)
Model = Annotated[str, Argument(metavar="MODEL", help=_MODEL)]
_PIPELINE = "The job's pipeline. Default: a pipeline in which the model failed."
Pipeline = Annotated[str | None, Option("--pipeline", metavar="NAME", help=_PIPELINE)]
_TARGET = "The job's target, if the model ran on several."
Target = Annotated[str | None, Option("--target", metavar="T", help=_TARGET)]
_GITHUB = (
    "Whether to comment on pull requests: on, off, or dry-run, which only prints the comment. "
    "Default: what [github] in the config says."
)
GitHub = Annotated[str | None, Option("--github", metavar="MODE", help=_GITHUB)]

_CONFIRM = (
    "Time each suspected slowdown again on both builds, to confirm it. Default: yes, unless "
    "[latency] in the config says no."
)
_JOBS = "How many jobs run at once. Default: one per core."
_ADDRESS = "Run on this Ray cluster, or give `auto` to find one. Default: on this machine."
_OF_A_SESSION = {
    "confirm": Annotated[
        bool | None, Option("--confirm/--no-confirm", envvar="ZOOWATCH_CONFIRM", help=_CONFIRM)
    ],
    "address": Annotated[str | None, Option("--address", metavar="HOST:PORT", help=_ADDRESS)],
    "jobs": Annotated[
        int | None, Option("--jobs", "-j", metavar="N", min=1, envvar="ZOOWATCH_JOBS", help=_JOBS)
    ],
    "config": Config,
    "store": Store,
    "verbose": Verbose,
}
FOR_JOBS = ("confirm", "address", "jobs")

# The options that may stand before the command's name or after it, as they were given.
anywhere: dict[str, Any] = {}

Command = Callable[..., None]


def shared(**given: Any) -> dict[str, Any]:
    """Merge the options `given` after the command's name with those before it. Heed --verbose."""
    for name, value in given.items():
        anywhere[name] = value or anywhere.get(name)
    if anywhere["verbose"]:
        logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
        logging.getLogger("zoowatch").setLevel(logging.DEBUG)
    return anywhere


def with_session(*extra: str) -> Callable[[Command], Command]:
    """Make a decorator for a command whose first parameter is a `Session`.

    Typer sees the session's options in its place: --config, --store, --verbose and all in `extra`.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**given: Any) -> None:
            from zoowatch.runners.api.session import Session

            shared(
                config=given.pop("config"), store=given.pop("store"), verbose=given.pop("verbose")
            )
            settings = {name: given.pop(name) for name in extra}
            session = Session(anywhere["config"], anywhere["store"], reporter=terminal, **settings)
            command(session, **given)

        parameters = list(inspect.signature(command).parameters.values())[1:]
        for name in (*extra, "config", "store", "verbose"):
            option = inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_OF_A_SESSION[name]
            )
            parameters.append(option)
        vars(call)["__signature__"] = inspect.Signature(parameters)
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call

    return decorate


def only_one(flag: str, metavar: str, help: str) -> Any:
    """Make an option that may be given once. Typer would drop all but the last without a word."""

    def single(values: list[str] | None) -> list[str] | None:
        if values and len(values) > 1:
            raise typer.BadParameter("give it once. For several, run the command for each.")
        return values

    return Option(flag, metavar=metavar, help=help, callback=single)


def narrowing(**given: list[str] | None) -> dict[str, Any]:
    """Turn the `given` options that `only_one` made into a session's keyword arguments."""
    return {name: values[0] for name, values in given.items() if values}


def selection(pipelines: Pipelines, targets: Targets, tags: Tags) -> dict[str, Any]:
    return {"pipelines": pipelines, "targets": targets, "tags": tags}


def location_flags() -> list[str]:
    """Return the flags that another command needs to find the same store."""
    flags = []
    for name in ("config", "store"):
        if anywhere[name]:
            flags += [f"--{name}", str(anywhere[name])]
    return flags


def finish(problems: "list[Problem]", status: int) -> None:
    """Print `problems`, and end the command with the exit `status`."""
    for problem in problems:
        terminal.complain(problem.message, problem.log)
    raise typer.Exit(status)
