"""Decides what a repository's first config says."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from zoowatch.runners.builds.packages import uv
from zoowatch.runners.init.adapter_choice import compiler_package
from zoowatch.runners.init.passes import find_passes, import_names, import_root
from zoowatch.runners.init.python_projects import (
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


@dataclass
class Proposal:
    name: str
    runner: str
    kind: RepositoryKind
    branch: str
    holds_compiler: bool
    build: list[str] | None = None  # None: each commit is installed as a package
    python_path: list[PurePosixPath] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    passes: list[str] = field(default_factory=list)
    rests_on: list[PurePosixPath] = field(default_factory=list)  # files that a commit must have
    notes: list[str] = field(default_factory=list)

    @property
    def pipelines(self) -> list[str]:
        """Beside a compiler from elsewhere, `default` would run nothing of the repository's."""
        return ["default"] if self.holds_compiler else [PIPELINE]


def propose(tree: WorkingTree, runner: str, manifest: Manifest) -> Proposal:
    compiler, branch = compiler_package(tree, manifest), tree.default_branch()
    name, kind = _name(tree, runner if compiler else None), _kind(tree, bool(compiler))
    proposal = Proposal(name, runner, kind, branch or "HEAD", bool(compiler))
    if branch is None:
        proposal.notes.append("The clone has no branch. Name one as `follow` in [watch].")
    if compiler:
        proposal.python_path, proposal.rests_on = [compiler.parents[1]], [compiler]
    else:
        _add_passes(proposal, tree)
    _add_build(proposal, tree)
    _add_requires(proposal, tree, manifest)
    return proposal


def _kind(tree: WorkingTree, holds_compiler: bool) -> RepositoryKind:
    if tree.has("CMakeLists.txt"):
        return "cmake"
    return "package" if is_package(tree) or holds_compiler else "passes"


def _name(tree: WorkingTree, held: str | None) -> str:
    """It must not take the name of another compiler, whose releases would then be out of reach."""
    name = re.sub(r"[^\w-]+", "-", tree.top.name).strip("-").lower() or "mine"
    is_taken = name != held and name in {*built_in_manifests(), *installed_adapters()}
    return f"{name}-own" if is_taken else name


def _add_passes(proposal: Proposal, tree: WorkingTree) -> None:
    found = find_passes(tree)
    # A dot would part a module's name, and a colon the PYTHONPATH.
    usable = [
        each
        for each in found
        if not (each.needs_arguments or re.search(r"[.:]", str(each.file.with_suffix(""))))
    ]
    proposal.rests_on = list(dict.fromkeys(each.file for each in usable))
    modules, proposal.python_path = import_names(tree, proposal.rests_on)
    # By module and not by file, so that each commit runs its own.
    proposal.passes = [f"{modules[each.file]}:{each.name}" for each in usable]
    if not usable:
        proposal.python_path = [import_root(tree, file) for file in tree.own_python[:1]] or [TOP]
    if rest := [f"{each.name} in {each.file}" for each in found if each not in usable]:
        proposal.notes.append(
            f"These passes need arguments or cannot be imported, and are not tested: "
            f"{listing(rest)}. For each, add a function that returns it to [pipelines.{PIPELINE}]."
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
        proposal.python_path = [] if proposal.holds_compiler else proposal.python_path
    else:
        proposal.build = []
        proposal.rests_on += packaging if is_package(tree) else []
        if native := [str(file) for file in tree.files if file.suffix in (".c", ".cc", ".cpp")]:
            proposal.notes.append(
                f"Nothing builds {listing(native, 3)}. If jobs need that, set `build`."
            )


def _add_requires(proposal: Proposal, tree: WorkingTree, manifest: Manifest) -> None:
    folders = (TOP, *proposal.python_path, *PYTHON_FOLDERS)
    projects = [project_in(tree, folder) for folder in folders]
    project = next((each for each in projects if each.requirements), projects[0])
    wanted: dict[str, list[Requirement]] = {}
    for each in project.requirements:
        wanted.setdefault(canonicalize_name(each.name), []).append(each)
    inner, compiler = inner_projects(tree), canonicalize_name(manifest.package)
    if not (proposal.holds_compiler or any(_is_release_of(manifest, name) for name in wanted)):
        wanted = {compiler: [], **wanted}
    for submodule in tree.submodules:  # A fork there may have another name, or none.
        if any(tree.has(submodule / at / manifest.module / "__init__.py") for at in PYTHON_FOLDERS):
            inner.setdefault(compiler, submodule)

    released = {name: each for name, each in wanted.items() if name not in inner}
    proposal.requires += [f"{{checkout}}/{inner[name]}" for name in wanted if name in inner]
    if released.get(compiler) == []:
        proposal.requires.append(_newest(compiler, proposal.notes))
    is_read_from_commits = str(project.source) == "pyproject.toml" or (
        proposal.build is None and str(project.source) in ("setup.py", "setup.cfg")
    )
    if any(released.values()) and not is_read_from_commits:
        proposal.requires += [str(each) for alike in released.values() for each in alike]
        proposal.notes.append(
            f"`requires` is a copy of {project.source}, so later edits to that are not tested. "
            "Dependencies in a pyproject.toml at the top are read from each commit."
        )
    for folder in (each for each in tree.submodules if not any((tree.top / each).glob("*"))):
        proposal.notes += [
            f"{name} comes from your package index. If it is to be the submodule {folder}, "
            f'which is not checked out here, put "{{checkout}}/{folder}" in `requires`.'
            for name in released
            if f"-{name}".endswith(f"-{canonicalize_name(folder.name)}")
        ]


def _is_release_of(manifest: Manifest, name: str) -> bool:
    """Variants such as tensorflow and tensorflow-cpu must not be installed over each other."""
    stems = {canonicalize_name(each) for each in (manifest.package, manifest.module)}
    return re.sub(r"-(cpu|gpu|nightly)$", "", name) in stems


def _newest(package: str, notes: list[str]) -> str:
    """Pinned, or a commit would get the release of its day, and be blamed for that one's faults."""
    with contextlib.suppress(Untestable):
        if release := uv.newest_release(package, uv.find_python(None)):
            pin = f"{package}=={release.version}"
            notes.append(f"The compiler is {pin}. For a fork or an older one, edit `requires`.")
            return pin
    notes.append(f"Your package index offered no release of {package}. Pin one in `requires`.")
    return package
