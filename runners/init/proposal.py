"""Decides what a repository's first config says."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from zoowatch.runners.builds.packages import published, uv
from zoowatch.runners.init.adapter_choice import compiler_package
from zoowatch.runners.init.passes import find_passes, import_names, import_root
from zoowatch.runners.init.python_projects import (
    PythonProject,
    inner_projects,
    is_package,
    project_in,
    runs_in_place,
)
from zoowatch.runners.init.working_tree import PYTHON_FOLDERS, TOP, WorkingTree
from zoowatch.zoo.records.manifests import Manifest, built_in_manifests, installed_adapters
from zoowatch.zoo.reports.init import RepositoryKind
from zoowatch.zoo.support.errors import Untestable
from zoowatch.zoo.support.words import listing

PIPELINE = "passes"
_NATIVE_SOURCES = (".c", ".cc", ".cpp")


@dataclass
class Proposal:
    name: str
    runner: str
    kind: RepositoryKind
    branch: str
    holds_compiler: bool
    build: list[str] | None = None  # None: each commit is installed as a package
    on_libraries: bool = False  # whether commits run on a release's libraries, and are not built
    python_path: list[PurePosixPath] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    passes: list[str] = field(default_factory=list)
    rests_on: list[PurePosixPath] = field(default_factory=list)  # files that a commit must have
    notes: list[str] = field(default_factory=list)

    @property
    def pipelines(self) -> list[str]:
        """The pipelines to watch. Beside another compiler, `default` runs none of its code."""
        return ["default"] if self.holds_compiler else [PIPELINE]


def propose(tree: WorkingTree, runner: str, manifest: Manifest, libraries: bool) -> Proposal:
    """Decide the config for `tree`, whose compiler the adapter `runner` with `manifest` drives.

    With `libraries`, a release's are used in place of a native build, if there are any.
    """
    compiler = compiler_package(tree, manifest)
    branch = tree.default_branch()
    proposal = Proposal(
        name=_name(tree, held=runner if compiler else None),
        runner=runner,
        kind=_kind(tree, holds_compiler=bool(compiler)),
        branch=branch or "HEAD",
        holds_compiler=bool(compiler),
    )
    if branch is None:
        proposal.notes.append("The clone has no branch. Name one as `follow` in [watch].")
    if compiler and libraries and _has_released_libraries(tree, manifest):
        proposal.on_libraries = True
        proposal.rests_on = [compiler]
        return proposal
    if compiler:
        proposal.python_path = [compiler.parents[1]]
        proposal.rests_on = [compiler]
    else:
        _add_passes(proposal, tree)
    _add_build(proposal, tree)
    _add_requires(proposal, tree, manifest)
    return proposal


def _has_released_libraries(tree: WorkingTree, manifest: Manifest) -> bool:
    """Whether `tree` has native code, and is the source of the adapter's released package.

    Under any other name, a package on the index may be a stranger's.
    """
    if not any(file.suffix in _NATIVE_SOURCES for file in tree.files):
        return False
    names = [project_in(tree, folder).name or "" for folder in PYTHON_FOLDERS]
    if canonicalize_name(manifest.package) not in map(canonicalize_name, names):
        return False
    return _newest_version(manifest.package) is not None


def _newest_version(package: str) -> str | None:
    """Return the newest release of `package` on the index, if that has one and answers."""
    try:
        release = published.newest_release(package, uv.find_python(None))
    except Untestable:
        return None
    return str(release.version) if release else None


def _kind(tree: WorkingTree, holds_compiler: bool) -> RepositoryKind:
    if tree.has("CMakeLists.txt"):
        return "cmake"
    return "package" if is_package(tree) or holds_compiler else "passes"


def _name(tree: WorkingTree, held: str | None) -> str:
    """Name the compiler after the folder of `tree`.

    Of the known compilers, it may take only the name of the one that is `held` there. Another's
    releases would be out of reach.
    """
    name = re.sub(r"[^\w-]+", "-", tree.top.name).strip("-").lower() or "mine"
    is_taken = name != held and name in {*built_in_manifests(), *installed_adapters()}
    return f"{name}-own" if is_taken else name


def _add_passes(proposal: Proposal, tree: WorkingTree) -> None:
    usable = []
    unusable = []
    for entry in find_passes(tree):
        # A dot would part a module's name, and a colon the PYTHONPATH.
        if entry.needs_arguments or re.search(r"[.:]", str(entry.file.with_suffix(""))):
            unusable.append(f"{entry.name} in {entry.file}")
        else:
            usable.append(entry)
    if usable:
        proposal.rests_on = list(dict.fromkeys(entry.file for entry in usable))
        modules, proposal.python_path = import_names(tree, proposal.rests_on)
        # By module and not by file, so that each commit runs its own.
        proposal.passes = [f"{modules[entry.file]}:{entry.name}" for entry in usable]
    elif tree.own_python:
        proposal.python_path = [import_root(tree, tree.own_python[0])]
    else:
        proposal.python_path = [TOP]
    if unusable:
        proposal.notes.append(
            "These passes need arguments or cannot be imported, and are not tested: "
            f"{listing(unusable)}. For each, add a function that returns it to "
            f"[pipelines.{PIPELINE}]."
        )
    if unread := [str(file) for file in tree.own_python if tree.parsed(file) is None]:
        proposal.notes.append(f"Not valid Python, and not searched for passes: {listing(unread)}.")


def _add_build(proposal: Proposal, tree: WorkingTree) -> None:
    packaging = [PurePosixPath(name) for name in ("pyproject.toml", "setup.py") if tree.has(name)]
    if proposal.kind == "cmake":
        proposal.build = [
            "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release",
            "cmake --build build --parallel $(nproc)",
        ]
        proposal.rests_on.append(PurePosixPath("CMakeLists.txt"))
    elif is_package(tree) and not runs_in_place(tree):
        # The installed copy goes first, and the checkout has what the package leaves out.
        proposal.rests_on += packaging
        if proposal.holds_compiler:
            proposal.python_path = []
    else:
        proposal.build = []
        if is_package(tree):
            proposal.rests_on += packaging
        if native := [str(file) for file in tree.files if file.suffix in _NATIVE_SOURCES]:
            proposal.notes.append(
                f"Nothing builds {listing(native, 3)}. If jobs need that, set `build`."
            )


def _add_requires(proposal: Proposal, tree: WorkingTree, manifest: Manifest) -> None:
    """Add what must be installed beside each commit, from the checkout or from a package index."""
    project = _main_project(tree, proposal.python_path)
    compiler = canonicalize_name(manifest.package)
    wanted: dict[str, list[Requirement]] = {}
    for requirement in project.requirements:
        wanted.setdefault(canonicalize_name(requirement.name), []).append(requirement)
    names_compiler = any(_is_release_of(manifest, name) for name in wanted)
    if not proposal.holds_compiler and not names_compiler:
        wanted = {compiler: [], **wanted}

    in_checkout = inner_projects(tree)
    for submodule in tree.submodules:  # A fork there may have another name, or none.
        if any(tree.has(submodule / at / manifest.module / "__init__.py") for at in PYTHON_FOLDERS):
            in_checkout.setdefault(compiler, submodule)
    released = {}
    for name, requirements in wanted.items():
        if name in in_checkout:
            proposal.requires.append(f"{{checkout}}/{in_checkout[name]}")
        else:
            released[name] = requirements

    if compiler in released and not released[compiler]:
        proposal.requires.append(_newest_pin(compiler, proposal.notes))
    if any(released.values()) and not _is_read_from_commits(project, proposal):
        for requirements in released.values():
            proposal.requires += map(str, requirements)
        proposal.notes.append(
            f"`requires` is a copy of {project.source}, so later edits to that are not tested. "
            "Dependencies in a pyproject.toml at the top are read from each commit."
        )
    proposal.notes += _notes_on_empty_submodules(tree, list(released))


def _main_project(tree: WorkingTree, python_path: list[PurePosixPath]) -> PythonProject:
    """Return the first project with requirements in the likely folders, or else the top one."""
    projects = [project_in(tree, folder) for folder in (TOP, *python_path, *PYTHON_FOLDERS)]
    for project in projects:
        if project.requirements:
            return project
    return projects[0]


def _is_read_from_commits(project: PythonProject, proposal: Proposal) -> bool:
    """Whether each commit's build finds the requirements of `project` by itself."""
    if str(project.source) == "pyproject.toml":
        return True
    return proposal.build is None and str(project.source) in ("setup.py", "setup.cfg")


def _notes_on_empty_submodules(tree: WorkingTree, released: list[str]) -> list[str]:
    """Point out each package in `released` that is named like a submodule that we cannot read."""
    notes = []
    for folder in tree.submodules:
        if any((tree.top / folder).glob("*")):
            continue
        for name in released:
            if f"-{name}".endswith(f"-{canonicalize_name(folder.name)}"):
                notes.append(
                    f"{name} comes from your package index. If it is to be the submodule {folder}, "
                    f'which is not checked out here, put "{{checkout}}/{folder}" in `requires`.'
                )
    return notes


def _is_release_of(manifest: Manifest, name: str) -> bool:
    """Whether the package `name` is the compiler, or a variant such as tensorflow-cpu.

    Variants must not be installed over each other.
    """
    stems = (canonicalize_name(manifest.package), canonicalize_name(manifest.module))
    return re.sub(r"-(cpu|gpu|nightly)$", "", name) in stems


def _newest_pin(package: str, notes: list[str]) -> str:
    """Return a requirement that pins the newest release of `package`, and say so in `notes`.

    With no pin, a commit would get the release of its day, and be blamed for that one's faults.
    """
    if version := _newest_version(package):
        pin = f"{package}=={version}"
        notes.append(f"The compiler is {pin}. For a fork or an older one, edit `requires`.")
        return pin
    notes.append(f"Your package index offered no release of {package}. Pin one in `requires`.")
    return package
