"""`ir` and `blame`, which compile one job again."""

from zoowatch.runners.builds.resolved import usable
from zoowatch.runners.reduce.blame import blame_job
from zoowatch.runners.reduce.printing import Printed, around_pass, between_builds
from zoowatch.runners.sweep.executor import Variant
from zoowatch.runners.sweep.stored_jobs import likeliest_build, one_job
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.records.ir import Blame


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
    build = build or likeliest_build(workspace, model, pipeline, other_than=against)
    specs = [against, build] if against else [build]
    job, builds = one_job(workspace, model, specs, pipeline, target)
    with workspace.sweeping(brief=True, aside=True) as sweeper:
        prepared = [usable(resolved) for resolved in sweeper.executor.prepare(builds)]
        if against:
            return between_builds(sweeper.executor, Variant(job), prepared, pass_name)
        return around_pass(sweeper.executor, job, prepared, pass_name)


def blamed_pass(
    workspace: Workspace, model: str, build: str | None, pipeline: str | None, target: str | None
) -> Blame:
    build = build or likeliest_build(workspace, model, pipeline)
    job, builds = one_job(workspace, model, [build], pipeline, target)
    with workspace.sweeping(brief=True, aside=True) as sweeper:
        sweeper.run([job], builds)
        return blame_job(sweeper, job, builds[0])
