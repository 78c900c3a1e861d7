"""Finds out what a build is, whether it loads, and whether its type checkers can be trusted."""

import contextlib
import json
import os
import platform
import sys
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from zoowatch.runners.builds.installations import code_in, packages_on, programs_named_in
from zoowatch.runners.builds.sources import Interpreter
from zoowatch.runners.compilers.compiler import AdapterSpec, Compiler
from zoowatch.runners.host.attempts import attempt_from
from zoowatch.runners.host.pass_log import PassRules
from zoowatch.runners.host.processes import PROBE, run_tied
from zoowatch.runners.host.supervisor import Launch, Probe, scrubbed_environment
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.support.cache import (
    cache_entry,
    cache_folder,
    make_once,
    mark_used,
    read_note,
    write_whole,
)
from zoowatch.zoo.support.errors import Unbuildable, Untestable
from zoowatch.zoo.support.hashing import digest, tree_digest
from zoowatch_probe.protocol import (
    Describe,
    Described,
    Inventory,
    Options,
    SelfTest,
    Survey,
    TakeInventory,
)

_BESIDE = (
    "The adapter imports the copy that lies beside it: move the adapter to a folder of its own."
)
_SELF_TEST_SECONDS = 180  # Inductor starts a C++ compiler, which is slow on a busy machine.
_SELF_TEST_MEMORY = 8 << 30


@dataclass(frozen=True)
class BuildInfo:
    id: str
    version: str
    python: str
    platform: str
    packages: dict[str, str]
    checkers: list[str]
    formats: list[str]
    dissects: bool
    # Whether a known-good model compiles and runs; and the checks that fail on the way there.
    # Those are recorded in every job, and never blamed for its failure.
    healthy: bool = False
    usual_faults: list[str] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)  # those outside its package
    # An id for the programs and libraries in an installation's `env`. It is no part of `id`, which
    # all nodes must agree on, because only some nodes may have a device's libraries.
    programs: str = ""
    operators: dict[str, list[str]] | None = None  # by format; None if the build failed to tell
    passes: list[str] = field(default_factory=list)

    @property
    def inventory(self) -> Inventory | None:
        if self.operators is None:
            return None
        return Inventory(self.operators, self.passes)

    @property
    def build_id(self) -> str:
        return digest(self.id, self.programs) if self.programs else self.id


def launch_of(
    compiler: Compiler, interpreter: Interpreter, warm_up: bool, for_tests: bool = False
) -> Launch:
    adapter = compiler.adapter
    options = Options(
        "job.service",
        adapter=_adapter(adapter),
        warm_up=adapter.default_target if warm_up else None,
        checkout=interpreter.checkout,
        left_to_tests=adapter.manifest.module if for_tests else None,
    )
    env = interpreter.env | dict(adapter.manifest.variables)
    return Launch(interpreter.python, options, env)


def _adapter(adapter: AdapterSpec) -> str:
    """Returns the name by which a probe loads `adapter`.

    A user's adapter travels as text, and is written out here, on the machine that runs it.
    """
    if not adapter.sources:
        return adapter.name

    def write(folder: Path) -> None:
        for name, content in adapter.sources:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    folder = make_once(cache_entry("adapters", str(adapter.version)), write)
    return str(folder / adapter.name)


def platform_name() -> str:
    return f"{sys.platform}-{platform.machine()}"


def code_on_path(env: dict[str, str]) -> list[str]:
    """Returns an id for the code in each folder on the PYTHONPATH of `env`."""
    return code_in(filter(None, env.get("PYTHONPATH", "").split(os.pathsep)))


def examine(compiler: Compiler, interpreter: Interpreter, identity: str | None = None) -> BuildInfo:
    """Describes the build of `compiler` in `interpreter`, or raises Untestable if it is unusable.

    The compiler is imported only if it has changed since it was last examined. A commit brings its
    `identity`; any other build's comes from what is installed: the compiler's files, the packages
    beside it, Python, the platform, `env`, and the code on its PYTHONPATH.
    """
    survey = _survey(compiler, interpreter)
    package = Path(str(survey["origin"])).parent
    _refuse_foreign([package], interpreter.homes)
    programs = ""
    if identity is None:
        contents = [tree_digest(package), *code_on_path(interpreter.env)]
        if not interpreter.homes:  # The user installed it.
            contents += packages_on(survey["import_path"])
            programs = programs_named_in(interpreter.env)
        about = {
            "python": survey["python"],
            "platform": survey["platform"],
            "packages": survey["packages"],
        }
        identity = digest(contents, about, compiler.written_env, compiler.adapter.name)

    note = cache_folder("examined") / digest(
        identity, programs, str(package), compiler.adapter.id, tree_digest(PROBE.parent)
    )
    if fields := read_note(note):
        known = BuildInfo(**fields)
        if all(tree_digest(Path(file)) == was for file, was in known.libraries.items()):
            mark_used(note)
            return known
    info = replace(_try_out(compiler, interpreter, package, identity, survey), programs=programs)
    write_whole(note, json.dumps(asdict(info)))
    return info


def _survey(compiler: Compiler, interpreter: Interpreter) -> Survey:
    """Asks `interpreter` for its packages and for where the compiler is, without importing that."""
    module = compiler.adapter.manifest.module
    command = [interpreter.python, str(PROBE), "server.survey", module]
    done = run_tied(command, env=scrubbed_environment(interpreter.env))
    try:
        survey: Survey = json.loads(done.output.splitlines()[-1])
    except (IndexError, ValueError):
        raise Untestable(
            f"{interpreter.python} is not a working Python 3.8 or later.", done.log
        ) from None
    if not survey["origin"]:
        raise Untestable(
            f"{interpreter.python} has no module {module}. Install {compiler.package} there, "
            f"or set PYTHONPATH under `env` in [compilers.{compiler.name}]."
        )
    return survey


def _try_out(
    compiler: Compiler,
    interpreter: Interpreter,
    package: Path,
    identity: str,
    survey: Survey,
) -> BuildInfo:
    """Loads the compiler in a probe, runs its self-test, and asks what it offers."""
    inventory = None
    try:
        with Probe(launch_of(compiler, interpreter, warm_up=False)) as probe:
            described = probe.answer(Describe(), Described)
            request = SelfTest(compiler.adapter.default_target)
            transcript = probe.ask(request, _SELF_TEST_SECONDS, _SELF_TEST_MEMORY)
            with contextlib.suppress(Untestable):  # No job needs it. `coverage` asks again.
                inventory = probe.answer(TakeInventory(), Inventory, _SELF_TEST_SECONDS)
    except Untestable as error:
        raise _load_failure(compiler.adapter, error) from error
    about = described.compiler
    prefix = compiler.adapter.manifest.library_prefix
    libraries = [file for file in map(Path, described.libraries) if file.name.startswith(prefix)]
    _refuse_foreign([Path(about["file"])], interpreter.homes)
    _refuse_foreign(libraries, interpreter.library_homes)
    outside = {}
    for library in libraries:
        if not library.is_relative_to(package.resolve()):
            outside[str(library)] = tree_digest(library)

    trial = attempt_from("", transcript, _SELF_TEST_SECONDS, _SELF_TEST_MEMORY, PassRules())
    if trial.outcome == Outcome.UNTESTED:
        raise Untestable(f"Its self-test did not finish. {trial.message}", trial.diagnostic or "")
    healthy = trial.outcome == Outcome.PASS
    usual_faults = []
    if healthy:
        usual_faults = [fault["diagnostic"] for fault in trial.faults]
    return BuildInfo(
        id=digest(identity, sorted(outside.values())),
        version=about["version"],
        checkers=about["checkers"],
        formats=about["formats"],
        dissects=about["dissects"],
        healthy=healthy,
        usual_faults=usual_faults,
        libraries=outside,
        operators=inventory.operators if inventory else None,
        passes=inventory.passes if inventory else [],
        python=survey["python"],
        platform=survey["platform"],
        packages=survey["packages"],
    )


def _load_failure(adapter: AdapterSpec, error: Untestable) -> Untestable:
    module = adapter.manifest.module
    message = f"{module} does not load. {error}"
    if f"adapters/{adapter.version}/{module}/" in error.log:
        message += f" {_BESIDE}"
    # A traceback is the compiler's own doing. Without one, it may have been killed.
    if "Traceback" in error.log or "Fatal Python" in error.log:
        return Unbuildable(message, error.log)
    return Untestable(message, error.log)


def _refuse_foreign(files: list[Path], homes: list[Path]) -> None:
    """Raises Untestable if any of `files` lies outside all `homes`, unless there are no homes."""
    if not homes:
        return
    homes = [home.resolve() for home in homes]
    for file in files:
        if any(file.resolve().is_relative_to(home) for home in homes):
            continue
        remedy = "Check `env` in the config."
        if file.resolve().is_relative_to(cache_folder("adapters").resolve()):
            remedy = _BESIDE
        raise Untestable(
            f"Its compiler loads from {file}, which is not part of the build, so results "
            f"would be another compiler's. {remedy}"
        )
