"""`ir` and `blame`, which compile one job again."""

from zoowatch.runners.builds.resolved import usable
from zoowatch.runners.reduce.blame import blame_job
from zoowatch.runners.reduce.printing import Printed, around_pass, between_builds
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
    build = build or likeliest_build(workspace, model, pipeline, other_than=against)
    job, builds = one_job(workspace, model, [*filter(None, [against]), build], pipeline, target)
    with workspace.sweeping(brief=True, aside=True) as sweeper:
        show, executor = between_builds if against else around_pass, sweeper.executor
        return show(executor, job, list(map(usable, executor.prepare(builds))), pass_name)


def blamed_pass(
    workspace: Workspace, model: str, build: str | None, pipeline: str | None, target: str | None
) -> Blame:
    build = build or likeliest_build(workspace, model, pipeline)
    job, builds = one_job(workspace, model, [build], pipeline, target)
    with workspace.sweeping(brief=True, aside=True) as sweeper:
        sweeper.run([job], builds)
        return blame_job(sweeper, job, builds[0])
