"""zoowatch coverage"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from zoowatch.runners.cli import options
from zoowatch.runners.cli.terminal import indented, out, plain, print_json
from zoowatch.zoo.support.words import count, listing

if TYPE_CHECKING:
    from zoowatch.zoo.analysis.coverage import FrontendCoverage
    from zoowatch.zoo.reports.coverage import CoverageResult

_MOST_NAMES, _MOST_BLOCKING = 40, 12


@options.with_session()
def coverage(
    session: options.Session,
    build: Annotated[str, Option("--build", metavar="SPEC", help="A build that has been run.")],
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

    It reads the stored results of one build, and compiles nothing.
    """
    found = session.coverage(
        build, **options.narrowing(suite=suite, pipeline=pipeline, target=target)
    )
    if as_json:
        print_json(found.as_json())
    else:
        _print(found)
    options.finish(found.problems, found.exit_status)


def _names(title: str, names: list[str]) -> None:
    if names:
        out.print(indented(f"{title} ({len(names):,}): {listing(names, _MOST_NAMES)}", 2))


def _print(found: "CoverageResult") -> None:
    from zoowatch.zoo.records.specs import abbreviate

    out.print(plain(f"{abbreviate(found.build)}: {count(found.jobs, 'job')}"), style="bold")
    for frontend in found.frontends:
        _print_frontend(frontend)
    passes = found.passes
    ran = len(passes.changed) + len(passes.never_changed) + len(passes.unknown)
    out.print(f"\nPasses: {ran:,} ran, and {len(passes.changed):,} changed some IR", style="bold")
    if not ran:
        out.print("  This build reports none, or its pass runs were pruned or inherited.")
    _names("Never changed any IR", passes.never_changed)
    _names("Not known to have changed any", passes.unknown)
    _names("Never ran", passes.never_ran)
    for each in found.partitioning:
        text = f"{each.share:.0%} of operator calls offloaded, in {count(each.jobs, 'job')}"
        out.print(plain(f"\nPipeline {each.pipeline}: {text}"), style="bold")
        _names("Left behind", [f"{name} × {calls:,}" for name, calls in each.left_behind.items()])


def _print_frontend(frontend: "FrontendCoverage") -> None:
    def having(status: str) -> list[str]:
        return [each.operator for each in frontend.operators if each.status == status]

    reach = f"it converts {frontend.converts}, the zoo has {frontend.reached} of those, and "
    text = f"{reach if frontend.converts else ''}{len(having('passing')):,} pass in some model"
    out.print(f"\nOperators of the {frontend.frontend} frontend: {text}", style="bold")
    for status in ("never tried", "unsupported", "failing"):
        _names(status.capitalize(), having(status))
    blocking = sorted((e for e in frontend.operators if e.blocks), key=lambda e: -len(e.blocks))
    for each in blocking[:_MOST_BLOCKING]:
        blocked = f"{count(len(each.blocks), 'model')}: {listing(each.blocks, 3)}"
        out.print(indented(f"{each.operator} ({each.status}) blocks {blocked}", 2))
    if rest := blocking[_MOST_BLOCKING:]:
        out.print(f"  and {count(len(rest), 'operator')} more, which --json lists")
    if unexplained := frontend.unexplained:
        failing = f"{count(len(unexplained), 'model')}: {listing(unexplained, 3)}"
        out.print(indented(f"No one operator explains the failure of {failing}", 2))
