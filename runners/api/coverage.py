"""`coverage`, which holds a build's stored results against all that the build has."""

from zoowatch.runners.api.remedies import unmatched_filter
from zoowatch.runners.builds.examine import launch_of
from zoowatch.runners.builds.resolved import usable
from zoowatch.runners.host.supervisor import Probe
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.records.specs import abbreviate, parse_single
from zoowatch.zoo.reports.coverage import CoverageResult, coverage_of
from zoowatch.zoo.reports.documents import Problem
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.rows import Scope
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch_probe.protocol import Inventory, TakeInventory


def coverage(workspace: Workspace, spec: str, scope: Scope) -> CoverageResult:
    """Say which operators and passes of the build `spec` its stored jobs in `scope` reach."""
    store = workspace.existing_store
    build = workspace.stored_build(spec)
    problems = []
    if unmatched := unmatched_filter(scope, trends.scope_choices(store)):
        raise UserError(unmatched)
    try:
        inventory = _inventory(workspace, build.label)
    except (Untestable, UserError) as error:
        inventory = Inventory({}, [])
        text = (
            f"zoowatch could not list the operators and passes of {abbreviate(build.label)}, so it "
            "shows only those that ran."
        )
        problems.append(Problem(f"{text} {error}"))
    return coverage_of(store, build, scope, inventory.operators, inventory.passes, problems)


def _inventory(workspace: Workspace, label: str) -> Inventory:
    resolved = workspace.catalog.resolve(parse_single(label))
    build = usable(workspace.prepared([resolved])[0])
    interpreter = build.source.realize()
    with Probe(launch_of(build.compiler, interpreter, warm_up=False)) as probe:
        return probe.answer(TakeInventory(), Inventory)
