"""Takes TVM's own fixes off a release, one at a time, and counts those whose lack the zoo shows.

It builds nothing. Each build is the release's wheel, with one fix of its Python applied in reverse.
"""

import argparse
import tempfile
from collections import defaultdict
from contextlib import closing, nullcontext
from pathlib import Path

from tests.benchmarks.undone_fixes import upstream
from tests.benchmarks.undone_fixes.baseline import Baseline
from tests.benchmarks.undone_fixes.fixes import AREAS, copy_of, fixes_in
from tests.benchmarks.undone_fixes.score import score_lines
from tests.benchmarks.undone_fixes.steering import Change, candidates
from tests.benchmarks.undone_fixes.trial import Trial
from tests.support.in_process import without_ray
from zoowatch.runners.builds.catalog import Catalog
from zoowatch.runners.builds.resolved import usable
from zoowatch.runners.cli import terminal
from zoowatch.runners.cli.code_coverage_report import shares_of
from zoowatch.runners.sweep.plan import JobSelection
from zoowatch.runners.sweep.reporter import BriefReporter
from zoowatch.runners.sweep.workspace import Workspace
from zoowatch.zoo.config import CompilerSettings, Config
from zoowatch.zoo.records.specs import parse_single
from zoowatch.zoo.reports.code_coverage import areas_of
from zoowatch.zoo.support.words import count, listing

RELEASE = "0.26.0"
TAG = f"refs/tags/v{RELEASE}"
RELEASED = "released"  # the build with every fix. It is made as the others are.


def parse_arguments():
    parser = argparse.ArgumentParser("undone_fixes", description=__doc__)
    add = parser.add_argument
    add("clone", type=Path, help=f"a clone of TVM that has the tag v{RELEASE}")
    add("models", nargs="*", default=["nightly"], help="as for `run`. Default: nightly")
    add("--area", action="append", choices=list(AREAS), help="only the fixes of this area")
    add("--commit", action="append", help="only the fix whose hash starts like this")
    add("--target", action="append", default=[], help="as for `run`")
    add("--days", type=int, default=365, help="how far to look back from the release")
    add("--effort", type=int, default=800, help="the most models to lower for one fix")
    add("--jobs", type=int, help="run so many jobs at once, on Ray. Default: one, without Ray")
    add("--work", type=Path, help="a folder that keeps coverage and the verdicts of TVM's tests")
    add("--list", action="store_true", help="only list the fixes, with what their own tests say")
    return parser.parse_intermixed_args()


def chosen_fixes(arguments, installed):
    fixes = []
    for fix in fixes_in(arguments.clone, TAG, arguments.days, installed):
        is_in_area = fix.area in (arguments.area or AREAS)
        if is_in_area and fix.commit.startswith(tuple(arguments.commit or [""])):
            fixes.append(fix)
    if not fixes:
        raise SystemExit(f"No such fix comes off TVM {RELEASE}.")
    return sorted(fixes, key=lambda fix: list(AREAS).index(fix.area))


def name_without(fix):
    return f"without-{fix.name}"


def print_coverage(baseline):
    print(f"The code that {count(len(baseline.jobs), 'job')} run on TVM {RELEASE}:")
    for area in areas_of(baseline.functions):
        print(f"  {area.name}: {shares_of(area)}")
    if baseline.untested:
        print(f"Left out, as they are untested: {listing(baseline.untested, 3)}")


def print_fix(fix, verdict, outcome=None):
    print(f"{fix.area} {fix.name} {fix.subject} [{verdict}]", flush=True)
    if outcome:
        print(f"    {outcome}", flush=True)


def try_fixes(workspace, wanted, verdicts, folders, work, effort):
    """Tries each fix of `verdicts` that is not left out, and prints the score."""
    plan = workspace.plan(wanted, [parse_single(f"{RELEASED}@installed")])
    if plan.selection.failures:
        raise plan.selection.failures[0]
    released = usable(plan.builds[0])
    caught_by_area = defaultdict(list)
    with workspace.sweeping(brief=True) as sweeper:
        baseline = Baseline(workspace, plan.jobs, released, work)
        print_coverage(baseline)
        trial = Trial(workspace, sweeper, baseline, released, effort)
        for fix, verdict in verdicts:
            if verdict == upstream.PASS:
                print_fix(fix, verdict, "left out")
                continue
            name = name_without(fix)
            change = Change.between(folders[RELEASED] / "tvm", folders[name] / "tvm", fix.sizes)
            outcomes = trial.search(
                parse_single(f"{name}@installed"),
                candidates(change, baseline.lines, baseline.measured_files),
                is_seen_in_lowering=baseline.measured_files >= fix.sizes.keys(),
            )
            print_fix(fix, verdict, outcomes)
            caught_by_area[fix.area].append(bool(outcomes.catch))
    left_out = sum(verdict == upstream.PASS for _, verdict in verdicts)
    print("", *score_lines(caught_by_area, left_out), sep="\n")


def main(arguments, work, scratch):
    release = usable(Catalog(Config(), terminal.say).resolve(parse_single(f"tvm@{RELEASE}")))
    interpreter = release.source.realize()
    (installed,) = Path(interpreter.python).parents[1].glob("lib/python*/site-packages")
    fixes = chosen_fixes(arguments, installed)

    builds = work / "builds" / installed.parents[2].name  # Their files link to that environment.
    folders = {RELEASED: copy_of(installed, builds / RELEASED)}
    tests = upstream.UpstreamTests(arguments.clone, TAG, work / "upstream", interpreter.python)
    verdicts = []
    for fix in fixes:
        undone = folders[name_without(fix)] = copy_of(installed, builds / name_without(fix), fix)
        verdict = tests.verdict(fix, folders[RELEASED], undone)
        verdicts.append((fix, verdict))
        if arguments.list:
            print_fix(fix, verdict)
    if arguments.list:
        return

    compilers = {}
    for name, folder in folders.items():
        compilers[name] = CompilerSettings(
            runner="tvm", python=interpreter.python, env={"PYTHONPATH": str(folder)}
        )
    # The store is new each time, so that every verdict is that of today's zoowatch.
    store = scratch / "results.duckdb"
    config = Config(compilers=compilers)
    workspace = Workspace(config, store, BriefReporter(terminal), arguments.jobs, confirm=False)
    wanted = JobSelection(arguments.models, targets=arguments.target)
    with closing(workspace):
        try_fixes(workspace, wanted, verdicts, folders, work, arguments.effort)


if __name__ == "__main__":
    given = parse_arguments()
    # A worker of Ray keeps two probes, and a trial turns between three. That takes more CPU time.
    tasks = nullcontext() if given.jobs else without_ray()
    with tasks, tempfile.TemporaryDirectory() as temporary:
        main(given, Path(given.work or temporary).resolve(), Path(temporary))
