"""zoowatch conform"""

from typing import Annotated

import typer

from runners.cli import options, terminal
from runners.cli.options import Exit


def conform(
    builds: Annotated[list[str], typer.Argument(metavar="SPEC...", help="Such as acme@installed.")],
    cpus: options.CpusOption = None,
    as_json: options.JsonOption = False,
    config: options.ConfigOption = None,
) -> None:
    """Check that an adapter gives the right outcomes. Nothing is stored."""
    import tempfile
    from pathlib import Path

    from runners.cli.run_report import complain_about
    from runners.sweep.conformance import check_results
    from runners.sweep.plan import JobSelection
    from runners.sweep.workspace import Workspace
    from zoo.store import queries
    from zoo.words import count

    checks = {}
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store.duckdb")
        workspace = Workspace(options.locate(config, None)[0], store, terminal, cpus)
        plan = workspace.plan(JobSelection(["conformance"]), workspace.catalog.expand(builds))
        with workspace.sweeping() as sweeper:
            for _ in range(2):  # Attempts that disagree would be flaky.
                sweeper.run(plan.jobs, plan.builds, rerun=True)
        results = queries.results_for(workspace.store, plan.jobs)
        for label, resolved in sweeper.prepared.items():
            own = {
                r.model: (r, queries.detail_of(workspace.store, r.job))
                for r in results
                if r.build == label
            }
            checks[label] = list(check_results(own, resolved.info.formats)) if resolved.info else []

    if as_json:
        terminal.print_json({label: list(map(vars, each)) for label, each in checks.items()})
    for label, found in {} if as_json else checks.items():
        terminal.out.print(
            f"{label}: {sum(c.holds for c in found)} of {count(len(found), 'check')} hold"
        )
        for check in (each for each in found if not each.holds):
            terminal.out.print(
                terminal.indented(f"{check.model}: {check.rule}. Seen: {check.seen}", 2)
            )
    complain_about(plan.selection, [resolved.build for resolved in sweeper.prepared.values()])
    if not all(checks.values()):
        raise typer.Exit(Exit.NO_VERDICT)
    if not all(check.holds for found in checks.values() for check in found):
        raise typer.Exit(Exit.REGRESSIONS)
