"""A gate for a pull request: the nightly's jobs on its head, against its merge base."""

from dataclasses import replace

from runners.latency.referee import confirm_among
from runners.plan import Plan
from runners.search.hunt import Hunt
from runners.search.repeats import repeat_in_doubt
from runners.sweep import Sweeper
from runners.watch.doubts import doubts_about
from runners.watch.rounds import LATEST
from runners.workshop import Workshop
from zoo.comparison import compare
from zoo.errors import UserError
from zoo.history import History
from zoo.reports.content import Report, report_between
from zoo.results import Result
from zoo.searches import Search, Status
from zoo.specs import Spec, abbreviate, merge_base_of, parse_single
from zoo.store import queries


def gate_ends(shop: Workshop, base: str | None, head: str | None) -> tuple[Spec, Spec]:
    """The merge base and the head; or two builds as they are, unless both are commits."""
    follows = shop.config.watch.follow or ""
    named = [text for text in (base, head, follows) if text and "@" in text.partition("@{")[0]]
    with_repo = [name for name, entry in shop.config.compilers.items() if entry.repo]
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
    return shop.catalog.expand([old])[0], shop.catalog.expand([new])[0]


def run_gate(shop: Workshop, sweeper: Sweeper, plan: Plan, ends: tuple[Spec, Spec]) -> Report:
    """`plan` has its jobs on both ends. Results that the nightly has left are not made again."""
    base, head = plan.builds
    shop.reporter.say(abbreviate(f"Gate on {head.build.label}, against {base.build.label}."))
    sweeper.run(plan.jobs, plan.builds)
    jobs = [job for job in plan.jobs if job.build.label == head.build.label]
    repeat_in_doubt(sweeper, jobs, plan.builds, shop.reporter)
    if shop.latency:
        confirm_among(sweeper, plan.builds, plan.jobs, shop.latency, shop.reporter)

    def sides() -> tuple[list[Result], list[Result]]:
        results = [replace(r, removed=False) for r in queries.results_for(shop.store, plan.jobs)]
        old, new = ([r for r in results if r.build == end.build.label] for end in plan.builds)
        return old, new

    diff = compare(shop.store, base.build, head.build, shop.config, sides=sides()).diff
    if diff.regressions:
        search = Search(base.build.label, head.build.label, fix=False)
        hunt = Hunt(shop.catalog, sweeper, shop.reporter, search)
        hunt.explain(diff.regressions, plan, *ends)
        flaky = {m for each in search.findings if each.status == Status.FLAKY for m in each.models}
        unsteady = {c.new.case for g in diff.regressions for c in g.changes if c.new.model in flaky}
        again = [job for job in jobs if job.case in unsteady]
        repeat_in_doubt(sweeper, again, plan.builds, shop.reporter, unsteady)
    sweeper.recorder.flush()

    history = History(shop.store, config=shop.config)
    old, new = (history.builds[end.build.label] for end in plan.builds)
    return report_between(history, old, new, sides(), doubts_about(shop, plan, old, new))
