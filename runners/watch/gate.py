"""A gate for a pull request: the nightly's jobs on its head, against its merge base.

It stores no round and calls no webhook, so it does not change what a watch counts as new.
"""

from dataclasses import replace

from zoowatch.runners.bisect.bisector import Bisector
from zoowatch.runners.latency.confirm import confirm_among
from zoowatch.runners.sweep.own_code import uncommitted_edits
from zoowatch.runners.sweep.plan import JobSelection, Plan
from zoowatch.runners.sweep.repeats import renew_old_results, repeat_in_doubt
from zoowatch.runners.sweep.sweeper import Sweeper
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.runners.watch.definitions import Base, as_it_was, jobs_of_base, why_outdated
from zoowatch.runners.watch.explaining import blame_smallest
from zoowatch.runners.watch.library_notes import notes_on_native_edits
from zoowatch.runners.watch.rounds import LATEST
from zoowatch.runners.watch.unjudged_jobs import failing_without_a_base, unjudged_jobs
from zoowatch.zoo.history import History
from zoowatch.zoo.history.comparison import compare
from zoowatch.zoo.jobs import Job
from zoowatch.zoo.records.builds import Build
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Case, Result
from zoowatch.zoo.records.searches import Finding, Search
from zoowatch.zoo.records.specs import Spec, abbreviate, merge_base_of, parse_single, plain_name
from zoowatch.zoo.reports.content import Report, report_of
from zoowatch.zoo.store import queries, watching
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.words import listing


def gate_ends(workspace: Workspace, base: str | None, head: str | None) -> tuple[Spec, Spec]:
    """Return the two builds to compare, given the options `base` and `head`.

    Two commits become their merge base and the head. Any other two builds stay as they are.
    """
    follows = workspace.config.watch.follow or ""
    # The @ in git's main@{1} names no compiler.
    named = [text for text in (base, head, follows) if text and "@" in text.partition("@{")[0]]
    with_repo = [name for name, entry in workspace.config.compilers.items() if entry.repo]
    compiler = None
    if named:
        compiler = named[0].partition("@")[0]
    elif len(with_repo) == 1:
        compiler = with_repo[0]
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

    old = spec_of(base or follows)
    new = spec_of(head or "HEAD")
    if plain_name(old) != plain_name(new):
        raise UserError("--base and --head must be builds of one compiler.")
    if parse_single(old).kind == parse_single(new).kind == "git" and "..." not in old:
        old = merge_base_of(old, new)
    older, newer = workspace.catalog.pair(old, new)
    if older.kind == "git":
        workspace.catalog.commits(older.compiler).packages.base = older.revision
    return older, newer


def refuse_uncommitted_edits(workspace: Workspace, head: Spec) -> None:
    """Raise Untestable if the clone of `head` has edits that a gate on HEAD would leave out."""
    if head.kind != "git":
        return
    if edited := uncommitted_edits(workspace.catalog.commits(head.compiler).repository):
        raise Untestable(
            f"The gate tests commits, and there are uncommitted edits to {listing(edited, 20)}. "
            "Commit or stash them, or add --head HEAD to test without them."
        )


def plan_gate(
    workspace: Workspace, wanted: JobSelection, ends: tuple[Spec, Spec]
) -> tuple[Base, Plan]:
    """Return the first of `ends` as its own commit defines it, and the jobs of the second."""
    older, newer = ends
    nothing_to_compare = Untestable(
        f"There is nothing to compare: {abbreviate(str(newer))} is already part of the "
        "base. Commit the change on a branch, or name it with --head."
    )
    if older == newer:
        raise nothing_to_compare
    base = as_it_was(workspace, workspace.catalog.resolve(older), newer)
    if why := why_outdated(workspace, base, newer):
        raise Untestable(why)
    (resolved,) = workspace.anew_if_untested([base.resolved])
    base = replace(base, resolved=resolved)
    plan = workspace.plan(wanted.as_watched(workspace.config.watch), [newer], base.resolved)
    if plan.builds[0].build.label == base.resolved.build.label:  # One release, spelt in two ways.
        raise nothing_to_compare
    return base, plan


def run_gate(
    workspace: Workspace, sweeper: Sweeper, wanted: JobSelection, own_base: Base, plan: Plan
) -> Report:
    """Run the head's jobs, `plan`, there and on `own_base`, and explain and report what got worse.

    Results that the nightly has left are not made again.
    """
    base = own_base.resolved
    (head,) = plan.builds
    jobs = plan.jobs
    store = workspace.store
    config = workspace.config
    workspace.reporter.say(
        abbreviate(f"Comparing {head.build.label} with its base, {base.build.label}.")
    )
    on_base = jobs_of_base(workspace, wanted, own_base, plan)
    before = list(on_base.by_case.values())
    sweeper.run(before + jobs, [base, head])
    alike, unlike = on_base.split(jobs)
    renew_old_results(sweeper, unlike, [base, head])
    repeat_in_doubt(sweeper, alike, [base, head])
    if workspace.latency:
        confirm_among(sweeper, [base, head], alike, workspace.latency)

    machine_changes: list[Finding] = []

    def sides() -> tuple[list[Result], list[Result]]:
        new = [replace(result, removed=False) for result in sweeper.results_for(jobs)]
        old = [replace(result, removed=False) for result in sweeper.results_for(before)]
        old = _without_lost_base(old, machine_changes)
        old += _taken_out(store, base.build, on_base.dropped + plan.deleted, jobs)
        return old, new

    comparison = compare(History(store, config=config), base.build, head.build, sides=sides())
    searchable = []
    wrong = set()
    for change in comparison.unexcused_changes:
        # A search would test the commits between with the head's config, adapter and models.
        if change.new.case not in on_base.redefined:
            searchable.append(change)
        elif change.kind == Outcome.MISMATCH:
            wrong.add(change.new.case)
    if searchable:
        search = Search(base.build.label, head.build.label, fix=False)
        on_both = replace(plan, builds=[base, head], jobs=before + jobs)
        ends = parse_single(base.build.label), parse_single(head.build.label)
        Bisector(workspace.catalog, sweeper, search).explain(searchable, on_both, *ends)
        machine_changes += search.machine_changes
        flaky = search.flaky_cases
        repeat_in_doubt(sweeper, [job for job in jobs if job.case in flaky], [base, head], flaky)
    blame_smallest(sweeper, [job for job in jobs if job.case in wrong], head)
    sweeper.recorder.flush()

    history = History(store, config=config)
    old = history.builds[base.build.label]
    new = history.builds[head.build.label]
    doubts = unjudged_jobs(plan) | on_base.doubts
    results = sides()
    doubts |= failing_without_a_base(plan, base.build, *results, history.known)
    report = report_of(compare(history, old, new, sides=results, doubts=doubts))
    notes = [_note_on(finding) for finding in machine_changes]
    report = replace(report, notes=notes + notes_on_native_edits(workspace.catalog, old, new))
    if on_base.redefined:
        return _with_edit(report, on_base.paths, on_base.redefined)
    return report


def _without_lost_base(old: list[Result], machine_changes: list[Finding]) -> list[Result]:
    """Withdraw those of the `old` results that a search could not repeat, for want of a build."""
    notes: dict[Case, str | None] = {}
    for finding in machine_changes:
        if finding.last_before != finding.first_after:
            notes |= {job.case: finding.note for job in finding.jobs}
    results = []
    for result in old:
        if result.case in notes:
            result = replace(result, outcome=Outcome.UNTESTED, message=notes[result.case])
        results.append(result)
    return results


def _note_on(finding: Finding) -> str:
    return f"The machine changed, not a commit, for {listing(finding.models)}. {finding.note}"


def _taken_out(store: Store, base: Build, of_base: list[Job], jobs: list[Job]) -> list[Result]:
    """Return a result on `base` for each job that the change has dropped from `jobs`.

    A job was there if the last round ran it, or if it is among the jobs `of_base`.
    """
    zoos = [round_.zoo for round_ in watching.stored_rounds(store) if round_.zoo]
    nightly = watching.stored_zoo(store, zoos[-1]) if zoos else {}
    earlier = {}
    for result in queries.results_of(store, [base]):
        if result.removed and result.case in nightly:
            earlier[result.case] = result
    for job in of_base:
        earlier[job.case] = Result(
            model=job.model.name,
            build=job.build.label,
            pipeline=job.pipeline.name,
            target=job.target,
            outcome=Outcome.UNTESTED,
            identity=job.identity,
            removed=True,
        )

    cases = {job.case for job in jobs}
    identities = {job.identity for job in jobs}
    dropped = []
    for case, result in earlier.items():
        if case not in cases and result.identity not in identities:
            dropped.append(result)
    return dropped


def _with_edit(report: Report, paths: list[str], redefined: set[Case]) -> Report:
    """Note in `report` that `paths` were edited, and offer no commands for `redefined` jobs."""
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
    return replace(report, regressions=entries, notes=[*report.notes, note])
