"""zoowatch init"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from zoowatch.runners.cli import options, terminal
from zoowatch.zoo.records.specs import abbreviate

if TYPE_CHECKING:
    from zoowatch.zoo.reports.init import InitResult

_RUNNER = (
    "The adapter: a built-in one such as tvm, or FILE.py:CLASS. Default: the one that fits the "
    "repository's code."
)
_CONFIG = "The file to write. Default: zoowatch.toml at the top of the repository."
_TRIAL = "Build HEAD and run one model. A native build can take an hour. Default: yes."
_LIBRARIES = (
    "If the repository's package has releases, run its commits on their native libraries, and "
    "build nothing. Default: yes."
)
_KINDS = {"package": "a Python package", "cmake": "a CMake project", "passes": "a folder of passes"}
_PURPOSES = {
    "run": "Try the config",
    "watch": "Record the branch's results now, and then each night",
    "gate": "On a branch with a change, check that change",
}


def init(
    runner: Annotated[str | None, Option("--runner", metavar="NAME", help=_RUNNER)] = None,
    model: Annotated[
        str | None,
        Option("--model", metavar="MODEL", help="The model to try. Default: a small built-in one."),
    ] = None,
    trial: Annotated[bool, Option("--trial/--no-trial", help=_TRIAL, show_default=False)] = True,
    libraries: Annotated[
        bool, Option("--libraries/--no-libraries", help=_LIBRARIES, show_default=False)
    ] = True,
    config: Annotated[Path | None, Option("--config", metavar="FILE", help=_CONFIG)] = None,
    store: options.Store = None,
    verbose: options.Verbose = None,
    as_json: options.Json = False,
) -> None:
    """Write a config for the repository here, and try it on one model.

    zoowatch recognises a Python package, a CMake project with a Python tree, and a folder of
    passes. It never overwrites a config. If the trial does not pass, it keeps the new config and
    exits with 3.
    """
    from zoowatch.runners.api.init import init

    given = options.shared(config=config, store=store, verbose=verbose)
    result = init(
        runner=runner,
        model=model,
        trial=trial,
        libraries=libraries,
        config=given["config"],
        store=given["store"],
        reporter=terminal,
    )
    if as_json:
        terminal.print_json(result.as_json())
    else:
        _print(result)
    options.finish(result.problems, result.exit_status)


def _print(result: "InitResult") -> None:
    lines = [f"\nThis is {_KINDS[result.kind]}, which the adapter {result.runner} drives:\n"]
    lines += [terminal.indented(result.config.read_text(encoding="utf-8")), ""]
    if job := result.trial:
        lines.append(f"Trial of {job.model} on {abbreviate(job.build)}: {job.outcome}")
        if job.message:
            lines.append(terminal.indented(terminal.headline(job.message)))
    else:
        lines.append("The config has not been tried.")
    lines += [f"Note: {note}" for note in result.notes]
    lines.append("")
    for words in result.next:
        purpose = _PURPOSES[words[0]]
        if words[0] == "gate" and words[1:] and not words[1].startswith("-"):
            purpose += " on a few models, in minutes"
        lines.append(f"{purpose}:\n    {terminal.command_line(*words)}")
    terminal.out.print(terminal.plain("\n".join(lines)))
