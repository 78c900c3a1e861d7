"""`coverage`, which holds a build's stored results against all that the build has."""

from zoowatch.runners.api.remedies import unmatched_filter
from zoowatch.runners.builds.examine import launch_of
from zoowatch.runners.builds.resolved import usable
from zoowatch.runners.host.supervisor import Probe
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.history.lineage import Lineage
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.specs import abbreviate, parse_single
from zoowatch.zoo.reports.coverage import CoverageResult, coverage_of
from zoowatch.zoo.reports.documents import Problem
from zoowatch.zoo.store import trends
from zoowatch.zoo.store.coverage import put_inventory, stored_inventory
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
    inventory = stored_inventory(store, build)
    if inventory is None:
        try:
            inventory = _ask_for_inventory(workspace, build)
        except (Untestable, UserError) as error:
            text = (
                f"zoowatch could not list the operators and passes of {abbreviate(build.label)}, "
                "so it shows only those that ran."
            )
            problems.append(Problem(f"{text} {error}"))
        else:
            if store.is_writable and not workspace.store_path.is_dir():  # An export stays as it is.
                put_inventory(store, build, inventory)
                store.ingest()
    return coverage_of(Lineage(store, scope), build, inventory, problems)


def _ask_for_inventory(workspace: Workspace, stored: Build) -> Inventory:
    resolved = workspace.catalog.resolve(parse_single(stored.label))
    build = usable(workspace.prepared([resolved])[0])
    if stored.version and stored.version != build.info.version:
        raise Untestable(
            f"Its results are of version {stored.version}, and it is now {build.info.version}."
        )
    if build.info.inventory:
        return build.info.inventory
    # It failed to tell when it was examined. If it fails again, this raises the reason.
    with Probe(launch_of(build.compiler, build.source.realize(), warm_up=False)) as probe:
        return probe.answer(TakeInventory(), Inventory)
