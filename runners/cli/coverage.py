"""zoowatch coverage"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from zoowatch.runners.cli import options
from zoowatch.runners.cli.terminal import indented, out, plain, print_json
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.support.words import count, listing

if TYPE_CHECKING:
    from zoowatch.zoo.analysis.coverage import FrontendCoverage
    from zoowatch.zoo.reports.coverage import CoverageResult

_MOST_NAMES = 40
_MOST_BLOCKING = 12
_BUILD = "A build that has been run. With --code, any build."
_CODE = "Import and lower the MODELs, and show which lines of the compiler's Python never run."
_MODELS = "With --code, the models, written as for `run`."
_BY_MODEL = "With --code and --json, also list the lines that each model runs."


@options.with_session("address", "jobs")
def coverage(
    session: options.Session,
    build: Annotated[str, Option("--build", metavar="SPEC", help=_BUILD)],
    models: Annotated[list[str] | None, Argument(metavar="MODEL", help=_MODELS)] = None,
    code: Annotated[bool, Option("--code", help=_CODE)] = False,
    by_model: Annotated[bool, Option("--by-model", help=_BY_MODEL)] = False,
    suite: Annotated[
        list[str] | None, options.only_one("--suite", "NAME", "Only this suite.")
    ] = None,
    pipeline: Annotated[
        list[str] | None, options.only_one("--pipeline", "NAME", "Only this pipeline.")
    ] = None,
    target: Annotated[
        list[str] | None, options.only_one("--target", "T", "Only this target.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show which operators and passes your models do not test.

    It reads the stored results of one build, and compiles nothing. With --code, it shows instead
    which lines and branches of the build's Python frontends and lowering the models never run.
    """
    if by_model and not (code and as_json):
        raise BadParameter("--by-model needs --code and --json.")
    if code and suite:
        raise BadParameter(f"with --code, name the suite as a MODEL: coverage --code {suite[0]}")
    if models and not code:
        raise BadParameter("a MODEL needs --code. To narrow the stored results, use --suite.")
    if code:
        from zoowatch.runners.cli.code_coverage_report import print_code_coverage

        chosen = options.narrowing(pipeline=pipeline, target=target)
        measured = session.code_coverage(models, build=build, by_model=by_model, **chosen)
        if as_json:
            print_json(measured.as_json())
        else:
            print_code_coverage(measured)
        options.finish(measured.problems, measured.exit_status)
        return
    result = session.coverage(
        build, **options.narrowing(suite=suite, pipeline=pipeline, target=target)
    )
    if as_json:
        print_json(result.as_json())
    else:
        _print(result)
    options.finish(result.problems, result.exit_status)


def _print_names(title: str, names: list[str]) -> None:
    if names:
        out.print(indented(f"{title} ({len(names):,}): {listing(names, _MOST_NAMES)}", 2))


def _print(result: "CoverageResult") -> None:
    out.print(plain(f"{abbreviate(result.build)}: {count(result.jobs, 'job')}"), style="bold")
    if result.caveat:
        out.print(plain(result.caveat), style="yellow")
    for frontend in result.frontends:
        _print_frontend(frontend)
    out.print(f"\nPasses: {result.passes.summary}", style="bold")
    for sentence in result.passes.caveats:
        out.print(indented(sentence, 2))
    for title, names in result.passes.groups.items():
        _print_names(title, names)
    for offload in result.partitioning:
        text = f"{offload.share:.0%} of operator calls offloaded, in {count(offload.jobs, 'job')}"
        out.print(plain(f"\nPipeline {offload.pipeline}: {text}"), style="bold")
        left_behind = [f"{name} × {calls:,}" for name, calls in offload.left_behind.items()]
        _print_names("Left behind", left_behind)


def _print_frontend(frontend: "FrontendCoverage") -> None:
    out.print(f"\nOperators of the {frontend.frontend} frontend: {frontend.summary}", style="bold")
    for status in ("never tried", "unsupported", "failing"):
        _print_names(status.capitalize(), frontend.having(status))
    blocking = [entry for entry in frontend.operators if entry.blocks]
    blocking.sort(key=lambda entry: len(entry.blocks), reverse=True)
    for entry in blocking[:_MOST_BLOCKING]:
        blocked = f"{count(len(entry.blocks), 'model')}: {listing(entry.blocks, 3)}"
        out.print(indented(f"{entry.operator} ({entry.status}) blocks {blocked}", 2))
    if rest := blocking[_MOST_BLOCKING:]:
        out.print(f"  and {count(len(rest), 'operator')} more, which --json lists")
    if unexplained := frontend.unexplained:
        failing = f"{count(len(unexplained), 'model')}: {listing(unexplained, 3)}"
        out.print(indented(f"No one operator explains the failure of {failing}", 2))
