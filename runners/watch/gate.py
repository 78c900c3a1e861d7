"""A gate for a pull request: the nightly's jobs on its head, against its merge base."""

from collections.abc import Mapping
from dataclasses import replace

from zoowatch.runners.bisect.bisector import Bisector
from zoowatch.runners.latency.confirm import confirm_among
from zoowatch.runners.sweep.plan import JobSelection, Plan
from zoowatch.runners.sweep.repeats import repeat_in_doubt
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch.definitions import edit_between
from zoowatch.runners.watch.doubts import missing_models, stale_jobs, worse_since_edit
from zoowatch.runners.watch.explaining import blame_smallest
from zoowatch.runners.watch.rounds import LATEST
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.searches import Search
from zoowatch.zoo.records.specs import Spec, abbreviate, merge_base_of, parse_single
from zoowatch.zoo.reports.content import Report, report_of
from zoowatch.zoo.store import queries, watching
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.support.errors import UserError
from zoowatch.zoo.support.words import listing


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


def run_gate(
    workspace: Workspace,
    sweeper: Sweeper,
    wanted: JobSelection,
    plan: Plan,
    ends: tuple[Spec, Spec],
) -> Report:
    """`plan` has its jobs on both ends. Results that the nightly has left are not made again."""
    (base, head), store, config = plan.builds, workspace.store, workspace.config
    workspace.reporter.say(
        abbreviate(f"Comparing {head.build.label} with its base, {base.build.label}.")
    )
    jobs = [job for job in plan.jobs if job.build.label == head.build.label]
    edit = edit_between(workspace, wanted, base, replace(plan, builds=[head], jobs=jobs))
    base, own, redefined = (edit.older, edit.jobs, edit.redefined) if edit else (base, {}, set())
    before = [
        own[job.case] if own and job.case in redefined else replace(job, build=base.build)
        for job in jobs
    ]
    sweeper.run(before + jobs, [base, head])
    alike = [job for job in jobs if job.case not in redefined]
    repeat_in_doubt(sweeper, alike, [base, head])
    if workspace.latency:
        confirm_among(sweeper, [base, head], alike, workspace.latency)

    def sides() -> tuple[list[Result], list[Result]]:
        """Jobs pair by their names here, whatever the change has made of them."""
        new = [replace(each, removed=False) for each in sweeper.results_for(jobs)]
        pairs = zip(sweeper.results_for(before), new, strict=True)
        old = [replace(was, removed=False, identity=now.identity) for was, now in pairs]
        return old + _taken_out(store, base.build, own, jobs), new

    comparison = compare(History(store, config=config), base.build, head.build, sides=sides())
    # A search would test the commits between with the head's config and files.
    unsearchable = {job.case for job in jobs} if edit and edit.changes_the_build else redefined
    searchable = []
    wrong = set()
    for regression in comparison.regressions:
        for member in regression.members:
            if member.case not in unsearchable:
                searchable.append(member.change)
            elif regression.kind == Outcome.MISMATCH:
                wrong.add(member.case)
    if searchable:
        search = Search(base.build.label, head.build.label, fix=False)
        Bisector(workspace.catalog, sweeper, search).explain(searchable, plan, *ends)
        flaky = search.flaky_cases
        repeat_in_doubt(sweeper, [job for job in jobs if job.case in flaky], [base, head], flaky)
    blame_smallest(sweeper, [job for job in jobs if job.case in wrong], head)
    sweeper.recorder.flush()

    history, doubts = History(store, config=config), missing_models(plan.selection)
    if edit:
        doubts |= stale_jobs(edit)
        doubts |= {} if own else worse_since_edit(edit, [], sides()[1], history.known)
    old, new = (history.builds[end.build.label] for end in (base, head))
    report = report_of(compare(history, old, new, sides=sides(), doubts=doubts))
    return _with_edit(report, edit.paths, unsearchable) if edit and unsearchable else report


def _taken_out(store: Store, base: Build, own: Mapping[Case, Job], jobs: list[Job]) -> list[Result]:
    """What the last round ran, or the base's own config names, and the change has dropped."""
    cases, identities = {job.case for job in jobs}, {job.identity for job in jobs}
    zoos = [each.zoo for each in watching.stored_rounds(store) if each.zoo]
    nightly = watching.stored_zoo(store, zoos[-1]) if zoos else {}
    stored = queries.results_of(store, [base])
    gone = {each.case: each for each in stored if each.removed and each.case in nightly}
    for case, job in own.items():
        names = job.model.name, job.build.label, job.pipeline.name, job.target
        gone[case] = Result(*names, Outcome.UNTESTED, identity=job.identity, removed=True)
    return [r for case, r in gone.items() if case not in cases and r.identity not in identities]


def _with_edit(report: Report, paths: list[str], redefined: set[Case]) -> Report:
    models = listing(sorted({model for model, _, _ in redefined}))
    note = (
        f"The change edits {listing(paths)}, which affects the jobs of {models}. Each build ran "
        "those jobs as its own commit defines them, and the commits between were not searched."
    )
    entries = []
    for entry in report.regressions:
        if any(member.case in redefined for member in entry.regression.members):
            entry = replace(entry, bisect=None, reproduce=None)
        entries.append(entry)
    return replace(report, regressions=entries, notes=[note])
