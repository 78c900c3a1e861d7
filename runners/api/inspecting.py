"""`ir`, `blame` and `reduce`, which compile one job again."""

from pathlib import Path

from zoowatch.runners.api.by_id import named_in
from zoowatch.runners.builds.resolved import ResolvedBuild, usable
from zoowatch.runners.reduce.blame import blame_job
from zoowatch.runners.reduce.printing import Printed, around_pass, between_builds
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.stored_jobs import likeliest_build, one_job
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.history.reruns import ends_of
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.ir import Blame
from zoowatch.zoo.records.manifests import built_in_manifests
from zoowatch.zoo.records.specs import abbreviate
from zoowatch.zoo.reports.results import ReduceResult
from zoowatch.zoo.store.bundles import bundle_folder
from zoowatch.zoo.support.errors import Untestable, UserError


def printed_ir(
    workspace: Workspace,
    model: str,
    build: str | None,
    pipeline: str | None,
    target: str | None,
    pass_name: str | None,
    against: str | None,
) -> Printed:
    """Print the IR of `model` around a pass on `build`, or beside that of the build `against`."""
    job, builds = _failing_job(workspace, model, build, pipeline, target, against)
    for resolved in builds:
        manifest = resolved.compiler.adapter.manifest
        # A user's adapter may print IR without saying so.
        if not manifest.prints_ir and manifest in built_in_manifests().values():
            raise Untestable(
                f"There is no IR to print on {abbreviate(resolved.build.label)}, as that compiler "
                "shows none. `show` lists the job's passes."
            )
    with workspace.sweeping(brief=True, aside=True) as sweeper:
        prepared = [usable(resolved) for resolved in sweeper.executor.prepare(builds)]
        if against:
            return between_builds(sweeper.executor, Variant(job), prepared, pass_name)
        return around_pass(sweeper.executor, job, prepared, pass_name)


def blamed_pass(
    workspace: Workspace, model: str, build: str | None, pipeline: str | None, target: str | None
) -> Blame:
    job, builds = _failing_job(workspace, model, build, pipeline, target)
    with workspace.sweeping(brief=True, aside=True) as sweeper:
        sweeper.run([job], builds)
        return blame_job(sweeper, job, builds[0])


def reduced(
    workspace: Workspace,
    model: str,
    bad: str | None,
    good: str | None,
    pipeline: str | None,
    target: str | None,
    out: Path | None,
    seconds: float,
) -> ReduceResult:
    """Shrink the job of `model` for up to `seconds`, and write its bundle into `out`."""
    from zoowatch.runners.reduce.bundle import check_folder  # These import onnx.
    from zoowatch.runners.reduce.reducer import Reducer

    named = named_in(workspace, [model])
    if named:
        if named.regression.change.timing:
            raise UserError(
                "That is a change in time or memory, and zoowatch reduces only failures."
            )
        ends = ends_of(named.regression)
        if bad is None:  # Its good build need not suit another bad one.
            bad, good = ends.bad, good or ends.good
        out = out or bundle_folder(workspace.store, named.regression.id)
    if bad is None or out is None:
        raise UserError("Give `reduce` a regression's id, or else a MODEL with --bad and --out.")
    check_folder(out)
    labels = [bad, good] if good else [bad]
    if named:
        job, builds = named.one_job(labels, pipeline, target)
    else:
        job, builds = one_job(workspace, model, labels, pipeline, target)
    with workspace.sweeping(brief=True, aside=True) as sweeper:
        regression = named.regression if named else None
        reducer = Reducer(sweeper, seconds)
        bundle = reducer.reduce(job, builds[0], builds[1] if good else None, out, regression)
    return bundle.summary(out)


def _failing_job(
    workspace: Workspace,
    model: str,
    build: str | None,
    pipeline: str | None,
    target: str | None,
    against: str | None = None,
) -> tuple[Job, list[ResolvedBuild]]:
    """Return the job that `model` or an id names, and its builds: first any to compare it with."""
    others = [against] if against else []
    if named := named_in(workspace, [model]):
        return named.one_job([*others, build or named.job.build], pipeline, target)
    build = build or likeliest_build(workspace, model, pipeline, other_than=against)
    return one_job(workspace, model, [*others, build], pipeline, target)
