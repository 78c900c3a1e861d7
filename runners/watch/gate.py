"""A gate for a pull request: the nightly's jobs on its head, against its merge base."""

from dataclasses import replace

from runners.bisect.bisector import Bisector
from runners.latency.confirm import confirm_among
from runners.sweep.plan import Plan
from runners.sweep.repeats import repeat_in_doubt
from runners.sweep.sweeper import Sweeper
from runners.sweep.workspace import Workspace
from runners.watch.doubts import doubts_about
from runners.watch.rounds import LATEST
from zoo.comparison import compare
from zoo.errors import UserError
from zoo.history import History
from zoo.reports.content import Report, report_between
from zoo.results import Result
from zoo.searches import Search, Status
from zoo.specs import Spec, abbreviate, merge_base_of, parse_single
from zoo.store import queries


def gate_ends(workspace: Workspace, base: str | None, head: str | None) -> tuple[Spec, Spec]:
    """The merge base and the head; or two builds as they are, unless both are commits."""
    follows = workspace.config.watch.follow or ""
    named = [text for text in (base, head, follows) if text and "@" in text.partition("@{")[0]]
    with_repo = [name for name, entry in workspace.config.compilers.items() if entry.repo]
    compiler = (
        named[0].partition("@")[0] if named else with_repo[0] if len(with_repo) == 1 else None
    )
    if compiler is None or (base is None and "@git:" not in follows.lower()):
        raise UserError(
            "Say what to compare with: --base acme@git:main, or a branch as `follow` in [watch]."
        )

    def spec_of(text: str) -> str:
        if text not in named:
            return f"{compiler}@git:{text}"
        if text.partition("@")[2] == LATEST:
            raise UserError(f"Name a release by its version here, and not as {text}.")
        return text

    old, new = spec_of(base or follows), spec_of(head or "HEAD")
    if parse_single(old).compiler != parse_single(new).compiler:
        raise UserError("--base and --head must be builds of one compiler.")
    if parse_single(old).kind == parse_single(new).kind == "git" and "..." not in old:
        old = merge_base_of(old, new)
    return workspace.catalog.expand([old])[0], workspace.catalog.expand([new])[0]


def run_gate(workspace: Workspace, sweeper: Sweeper, plan: Plan, ends: tuple[Spec, Spec]) -> Report:
    """`plan` has its jobs on both ends. Results that the nightly has left are not made again."""
    base, head = plan.builds
    workspace.reporter.say(abbreviate(f"Gate on {head.build.label}, against {base.build.label}."))
    sweeper.run(plan.jobs, plan.builds)
    jobs = [job for job in plan.jobs if job.build.label == head.build.label]
    repeat_in_doubt(sweeper, jobs, plan.builds)
    if workspace.latency:
        confirm_among(sweeper, plan.builds, plan.jobs, workspace.latency)

    def sides() -> tuple[list[Result], list[Result]]:
        results = [
            replace(r, removed=False) for r in queries.results_for(workspace.store, plan.jobs)
        ]
        old, new = ([r for r in results if r.build == end.build.label] for end in plan.builds)
        return old, new

    diff = compare(workspace.store, base.build, head.build, workspace.config, sides=sides()).diff
    if diff.regressions:
        search = Search(base.build.label, head.build.label, fix=False)
        bisector = Bisector(workspace.catalog, sweeper, search)
        bisector.explain(diff.regressions, plan, *ends)
        flaky = {m for each in search.findings if each.status == Status.FLAKY for m in each.models}
        unsteady = {c.new.case for g in diff.regressions for c in g.changes if c.new.model in flaky}
        again = [job for job in jobs if job.case in unsteady]
        repeat_in_doubt(sweeper, again, plan.builds, unsteady)
    sweeper.recorder.flush()

    history = History(workspace.store, config=workspace.config)
    old, new = (history.builds[end.build.label] for end in plan.builds)
    return report_between(history, old, new, sides(), doubts_about(workspace, plan, old, new))
