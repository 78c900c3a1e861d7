"""`init`, which comes before there is a config, and so before there is a `Session`."""

import os
from pathlib import Path

from zoowatch.runners.api.session import Place, Session
from zoowatch.runners.compilers.lookup import find_compiler
from zoowatch.runners.init.adapter_choice import choose_runner
from zoowatch.runners.init.config_text import config_text
from zoowatch.runners.init.proposal import PIPELINE, Proposal, propose
from zoowatch.runners.init.working_tree import WorkingTree
from zoowatch.runners.sweep.reporter import LogReporter, Reporter
from zoowatch.zoo.config import FILE_NAME, CompilerSettings, Config, store_path
from zoowatch.zoo.models.suites import BUILT_IN, NIGHTLY
from zoowatch.zoo.records.manifests import Manifest, built_in_manifests, installed_adapters
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.reports.documents import Exit, Problem
from zoowatch.zoo.reports.init import InitResult
from zoowatch.zoo.reports.results import JobResult
from zoowatch.zoo.support.errors import Untestable, UserError, suggest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.words import first_line, listing, place
from zoowatch_probe.facts import Stage

# A small model that the compiler reads, as SUITE:NAME. The others read ONNX.
_MODELS = {"tensorflow": "tensorflow:tf_keras_classifier", "pyarmnn": "smoke:keras_cnn"}
_ONNX_MODEL = "smoke:mlp"
_QUICK_SUITES = (f"{BUILT_IN}smoke", f"{BUILT_IN}decoders")


def init(
    folder: Place = ".",
    *,
    runner: str | None = None,
    model: Place | None = None,
    trial: bool = True,
    libraries: bool = True,
    config: Place | None = None,
    store: Place | None = None,
    reporter: Reporter | None = None,
) -> InitResult:
    """Write a config for the repository that `folder` is in, and try it on one model.

    The arguments are the command's options. `reporter` is not public.
    """
    reporter = reporter or LogReporter()
    tree = WorkingTree.around(local_path(Path(folder)))
    file = local_path(Path(config)) if config else tree.top / FILE_NAME
    if os.path.lexists(file):
        raise _taken(file)
    runner, manifest = _adapter(runner or choose_runner(tree), file.parent)
    proposal = propose(tree, runner, manifest, libraries)
    # A compiler's checkout may have a folder of the suite's name, now or in a later commit.
    small_model = BUILT_IN + _MODELS.get(manifest.module, _ONNX_MODEL)
    notes = proposal.notes + _notes_on(tree, proposal)
    problems = _obstacles(tree, proposal, trial)
    repo = _relative_path(tree.top, file.parent)
    _write(file, config_text(proposal, repo, suite=BUILT_IN + NIGHTLY))
    reporter.say(f"Wrote {file}")

    tried = os.fspath(model or small_model)
    build = f"{proposal.name}@git:HEAD"
    job = None
    status = Exit.NO_VERDICT if problems else Exit.DONE
    if trial and not problems:
        reporter.say(f"Trying the config: running {tried} on {build}.")
        session = Session(file, store, reporter=reporter)
        job, problems, status = _try(session, tried, build, proposal.pipelines, notes)
        if session.store_path == store_path(session.config, None) and session.store_path.exists():
            notes += _note_on_store(tree, session.store_path)
    commands = [["watch", "--once"], ["gate"]]
    if proposal.on_libraries:
        commands.insert(0, ["gate", *_QUICK_SUITES])
    if job is None or status != Exit.DONE:
        commands.insert(0, ["run", tried, "--build", build, "--pipeline", *proposal.pipelines])
    flags = []
    if file != Path.cwd() / FILE_NAME:
        flags += ["--config", os.path.relpath(file)]
    if store:
        flags += ["--store", os.fspath(store)]
    return InitResult(
        config=file,
        kind=proposal.kind,
        compiler=proposal.name,
        runner=runner,
        follow=f"{proposal.name}@git:{proposal.branch}",
        passes=proposal.passes,
        trial=job,
        notes=notes,
        next=[words + flags for words in commands],
        exit_status=status,
        problems=problems,
    )


def _adapter(runner: str, folder: Path) -> tuple[str, Manifest]:
    """Return `runner` as a config in `folder` must write it, and its manifest."""
    known = [*built_in_manifests(), *installed_adapters()]
    for name, manifest in built_in_manifests().items():
        known += [f"{name}-{variant}" for variant in manifest.adapter_variants]
    if ":" not in runner and runner not in known:
        raise UserError(f"There is no runner {runner!r}. {suggest(runner, known)}")
    here = Config(compilers={runner: CompilerSettings(runner=runner)})
    manifest = find_compiler(runner, here).adapter.manifest
    source, _, name = runner.rpartition(":")
    if source.lower().endswith(".py"):
        runner = f"{_relative_path(manifest.file, folder)}:{name}"
    return runner, manifest


def _relative_path(path: Path, folder: Path) -> str:
    """Spell `path` from `folder`, with a leading dot so that it is no URL and no home folder."""
    relative = os.path.relpath(path, folder)
    if not relative.isprintable():
        raise UserError(f"A config cannot name {relative!a}, which is not text. Rename it.")
    return relative if relative.startswith(".") else f"./{relative}"


def _taken(file: Path) -> UserError:
    return UserError(
        f"{file} exists, and is left as it is. Move it away, or name a new file with --config."
    )


def _write(file: Path, text: str) -> None:
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        raise _taken(file) from None
    except OSError as error:
        raise UserError(
            f"Cannot write {file}: {error.strerror}. Name another place with --config."
        ) from error


def _notes_on(tree: WorkingTree, proposal: Proposal) -> list[str]:
    notes = []
    if edited := tree.uncommitted():
        notes.append(f"Only commits are tested, and these are not committed: {listing(edited)}.")
    if not tree.has_commits:
        notes.append("The repository has no commits yet.")
    elif lacking := tree.lacking_in(proposal.branch, proposal.rests_on):
        notes.append(f"`watch` follows {proposal.branch}, which does not have {listing(lacking)}.")
    return notes


def _obstacles(tree: WorkingTree, proposal: Proposal, trial: bool) -> list[Problem]:
    """Say why the config cannot work yet, or cannot have its `trial`."""
    if not (proposal.holds_compiler or proposal.passes):
        text = (
            "The repository holds no compiler, and no pass was found, so no job would run its "
            f"code. Name your passes in [pipelines.{PIPELINE}] in the config. Or, to run its "
            'tests, put models = ["pytest:FOLDER"] in [watch] and take out `pipelines`.'
        )
        return [Problem(text)]
    if not trial:
        return []
    if lacking := tree.lacking_in("HEAD", proposal.rests_on):
        text = f"The config was not tried, as zoowatch tests commits. Commit {listing(lacking)}."
        return [Problem(text)]
    return []


def _try(
    session: Session, model: str, build: str, pipelines: list[str], notes: list[str]
) -> tuple[JobResult | None, list[Problem], Exit]:
    """Run `model` on `build`, and return the first job that fails, or else the first job.

    The config is written by now, so a trial that cannot start is a problem and not an error.
    A warning goes into `notes`.
    """
    try:
        run = session.run(model, build, pipelines=pipelines)
    except UserError as error:
        return None, [Problem(f"The trial did not start. {error}")], Exit.BAD_INPUT
    except Untestable as error:
        return None, [Problem(f"The trial did not start. {error}", error.log)], Exit.NO_VERDICT
    # For `run`, a model that fails is a result like any other.
    failed = [job for job in run.results if job.outcome != Outcome.PASS]
    if not failed:
        first = run.stored[0]
        if first.goal != Stage.COMPARE:  # as on a TVM without LLVM
            notes.append(
                f"The trial stopped after the stage {first.goal}, so it could not have shown a "
                f"wrong answer. {first.message}"
            )
        return run.results[0], run.problems, run.exit_status
    job = failed[0]
    cause = "" if run.problems else f" {first_line(job.message, 400)}"
    text = (
        f"The trial did not pass: {job.outcome}{place(job.pass_name, job.stage)}.{cause}\n"
        "The config is kept. Edit it or commit a fix, or try another model with `run`."
    )
    return job, [*run.problems, Problem(text)], run.exit_status or Exit.NO_VERDICT


def _note_on_store(tree: WorkingTree, store: Path) -> list[str]:
    if not store.is_relative_to(tree.top) or tree.ignores(store):
        return []
    return [f"Results are kept in the clone. Add {store.relative_to(tree.top)}* to .gitignore."]
