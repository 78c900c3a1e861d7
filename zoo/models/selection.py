"""From the MODEL arguments to models."""

import glob
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from zoowatch.zoo.config import Config, ModelSettings
from zoowatch.zoo.config.pipelines import find_passes
from zoowatch.zoo.models import hub, pytest_suites
from zoowatch.zoo.models.data_folders import data_sets_in
from zoowatch.zoo.models.file_names import under_a_text_name
from zoowatch.zoo.models.findings import has_findings
from zoowatch.zoo.models.folders import sources_at
from zoowatch.zoo.models.model import Model, Source, identify
from zoowatch.zoo.models.naming import named_apart, possible_names
from zoowatch.zoo.models.pytest_suites import Collect
from zoowatch.zoo.models.suites import DEFAULT_SUITE, SUITES, Suite, built_in_suite
from zoowatch.zoo.support.errors import Untestable, UserError, near_miss, suggest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.words import count

# Runs a suite's generators. Returns the folder that each filled, or why it could not.
Generate = Callable[[Sequence[str]], Sequence[Path | Untestable]]


@dataclass
class Selection:
    models: list[Model] = field(default_factory=list)
    # Bad input. It is reported, and does not stop the other models.
    mistakes: list[str] = field(default_factory=list)
    # Suites that could not be made. Their models have no names yet, and so no jobs.
    failures: list[Untestable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # By each MODEL argument, all the names that it stands for, whatever the tags.
    listed: dict[str, set[str]] = field(default_factory=dict)


def select_models(
    arguments: Sequence[str],
    config: Config,
    generate: Generate,
    tags: Sequence[str] = (),
    stored: Mapping[str, str] | None = None,
    findings: Path | None = None,
    collect: Collect | None = None,
) -> Selection:
    """`stored` has the file that each name in the store meant last.

    The models in `findings` are added, whatever the arguments and the tags.
    """
    finder = _Finder(config, generate, collect)
    declared = [name for name, settings in config.models.items() if settings.declares]
    by_name: dict[str, list[Model]] = defaultdict(list)
    found = finder.find_all(arguments or declared or [DEFAULT_SUITE], Path.cwd())
    if findings and has_findings(findings):
        found += finder.find_all([str(findings)], Path.cwd())
    found = named_apart(found, stored)
    for source in found:
        settings = source.settings.overlaid_with(finder.settings_for(source))
        is_wanted = not tags or set(tags) & set(settings.tags) or source.origin == str(findings)
        if not is_wanted and not source.problem:
            continue
        named = [*settings.inputs.values(), *settings.outputs]
        if missing := [file for file in named if not file.is_file()]:
            finder.mistakes.append(f"[models.{source.name}] names {missing[0]}: no such file.")
            continue
        try:
            model = identify(hub.fetched(_with_settings(source, settings, config.folder)))
        except UserError as error:
            finder.mistakes.append(str(error))
            continue
        if all(model.id != other.id for other in by_name[model.name]):
            by_name[model.name].append(model)
            if settings.data:
                files = count(sum(len(each.inputs) for each in model.data_sets), "input file")
                finder.notes.append(f"The `data` of {model.name} has {files}.")

    selection = Selection(mistakes=finder.mistakes, failures=finder.failures, notes=finder.notes)
    unread = {source.origin for source in found if source.problem}
    for source in found:
        if source.origin and source.origin not in unread:
            selection.listed.setdefault(source.origin, set()).add(source.name)
    for name, namesakes in by_name.items():
        if len(namesakes) == 1:
            selection.models += namesakes
        else:
            selection.mistakes.append(
                f"{len(namesakes)} different models have the same name, {name!r}, so none of them "
                f"was run: {' and '.join(str(model.path) for model in namesakes)}. Rename one, "
                'or give it a name in the config: [models.NAME] with path = "...".'
            )
    present = {name for source in found for name in (source.name, possible_names(source)[0])}
    for name in config.models.keys() - present - {*declared}:
        # Most such entries are for models that this run leaves out.
        if close := near_miss(name.removesuffix(Path(name).suffix), present - config.models.keys()):
            selection.notes.append(f"[models.{name}] matches no model here. Is it for {close}?")
    if tags and found and not by_name:
        known = {
            tag for s in found for tag in s.settings.overlaid_with(finder.settings_for(s)).tags
        }
        selection.mistakes.append(f"No model has the tag {tags[0]!r}. {suggest(tags[0], known)}")
    return selection


def _with_settings(source: Source, settings: ModelSettings, folder: Path) -> Source:
    source = replace(source, settings=settings)
    if settings.data and source.format in ("relay", "relax", "mlir", "builder", "script"):
        raise UserError(
            f"{source.name} has no reference to give the expected outputs for its `data`. "
            "Give it `inputs` and `outputs` instead."
        )
    if settings.data:
        source = replace(source, data_sets=data_sets_in(settings.data, source.name))
    if settings.metric and ":" in settings.metric:
        metric = find_passes([settings.metric], f"[models.{source.name}]", folder)
        source = replace(source, metric=metric)
    return source


class _Finder:
    def __init__(self, config: Config, generate: Generate, collect: Collect | None) -> None:
        self.config = config
        self.collect = collect
        self.generate = generate
        self.mistakes: list[str] = []
        self.failures: list[Untestable] = []
        self.notes: list[str] = []
        self._open_suites: list[str] = []
        self._made: dict[str, list[Source]] = {}  # by generator, as many arguments may name one

    def find_all(self, arguments: Sequence[str], base: Path) -> list[Source]:
        found = []
        for argument in arguments:
            try:
                origin = self._origin(argument, base)
                found += [replace(each, origin=origin) for each in self._find(argument, base)]
            except UserError as error:
                self.mistakes.append(str(error))
        return found

    def settings_for(self, source: Source) -> ModelSettings | None:
        entries = map(self.config.models.get, [source.name, possible_names(source)[0]])
        return next((entry for entry in entries if entry and not entry.declares), None)

    def _origin(self, argument: str, base: Path) -> str:
        if self._are_tests(argument, base):
            return pytest_suites.from_anywhere(argument, base)
        named = argument.partition(":")[0]
        is_name = named in {*self.config.suites, *self.config.models, "hf"}
        if is_name or self._ours(named, base):
            return argument
        path = local_path(argument, base)
        return str(under_a_text_name(path) if path.parent.is_dir() else path)

    def _are_tests(self, argument: str, base: Path) -> bool:
        """pytest:X may also be a pattern for a user's suite or folder of that name."""
        is_taken = "pytest" in self.config.suites or (base / "pytest").is_dir()
        return argument.startswith(pytest_suites.PREFIX) and not is_taken

    def _ours(self, name: str, base: Path) -> Suite | None:
        suite, entry = built_in_suite(name), self.config.models.get(name)
        if not (suite and suite.gives_way):
            return suite
        if name in self.config.suites or (entry and entry.declares):
            return None
        with suppress(UserError):
            if (base / name).is_dir() and sources_at(base / name):
                note = f"{name} is taken as the folder here, and not as the built-in suite."
                self.notes += [note] if note not in self.notes else []
                return None
        return suite

    def _find(self, argument: str, base: Path) -> list[Source]:
        if self.collect and self._are_tests(argument, base):
            try:
                return pytest_suites.tests_at(argument, base, self.collect)
            except Untestable as error:
                self.failures.append(error)
                return []
        if (ours := self._ours(argument, base)) or argument in self.config.suites:
            return [replace(source, suite=argument) for source in self._suite(argument, ours)]
        entry = self.config.models.get(argument)
        if entry and entry.declares:
            return self._declared(argument, entry, self.config.folder)
        suite, _, pattern = argument.rpartition(":")
        if suite and not argument.startswith("hf:") and not local_path(argument, base).exists():
            members = named_apart(self._find(suite, base))
            if chosen := [s for s in members if fnmatchcase(s.name, pattern)]:
                return chosen
            # Beside other folders, a model may have had a longer name.
            if chosen := [s for s in members if pattern in map(glob.escape, possible_names(s))]:
                return chosen
            if self.failures:
                return []
            hint = suggest(pattern, (source.name for source in members))
            raise UserError(f"{suite} has no model {pattern!r}. {hint}")
        found, path = self._at(argument, base), local_path(argument, base)
        if path.is_file() and (path.parent / "test_data_set_0").is_dir():
            self.notes.append(f"To use the data sets beside {path.name}, name its folder instead.")
        return found

    def _at(self, place: str, base: Path) -> list[Source]:
        if place.startswith("hf:"):
            return [hub.source_at(place)]
        path = local_path(place, base)
        if not place or not path.exists():
            names = [*SUITES, *self.config.suites]
            names += [name for name, entry in self.config.models.items() if entry.declares]
            beside = near_miss(path.name, (each.name for each in path.parent.glob("*")))
            hint = f"Did you mean {beside!r}?" if beside and place else suggest(place, names)
            if hint.startswith("Known") and place.isidentifier():
                hint += f" A suite's model is written SUITE:{place}."
            raise UserError(
                f"{place!r} is not a suite or a model's name, and there is no file or folder "
                f"{path}. {hint}"
            )
        return sources_at(path)

    def _declared(self, name: str, entry: ModelSettings, base: Path) -> list[Source]:
        place = entry.builder.rpartition(":")[0] if entry.builder else entry.path or ""
        found = self._at(place, base)
        passes = find_passes(entry.passes, f"[models.{name}]", base)
        if entry.checkpoint and not entry.checkpoint.startswith("hf:"):
            folder = local_path(entry.checkpoint, base)
            if not folder.is_dir():
                raise UserError(f"[models.{name}] names the checkpoint {folder}: no such folder.")
            found = [replace(source, checkpoint=folder) for source in found]
        # A folder of models keeps their names, also while it holds just one.
        path = local_path(place, base)
        whole = found[0].data_sets or (found[0].format, found[0].path.parent) == (
            "saved-model",
            path,
        )
        if len(found) == 1 and (whole or not path.is_dir()):
            return [replace(found[0], name=name, is_named=True, settings=entry, passes=passes)]
        return [replace(source, settings=entry, passes=passes, suite=name) for source in found]

    def _suite(self, name: str, ours: Suite | None) -> list[Source]:
        if ours:
            if name in self.config.suites:
                raise UserError(f"[suites.{name}] takes a built-in suite's name. Rename it.")
            return self._built_in(ours)
        if name in self._open_suites:
            raise UserError(f"[suites.{name}] includes itself. For a folder, write ./{name}.")
        self._open_suites.append(name)
        try:
            return self.find_all(self.config.suites[name].models, self.config.folder)
        finally:
            self._open_suites.pop()

    def _built_in(self, suite: Suite) -> list[Source]:
        new = [each for each in suite.generators if each not in self._made]
        self._made.update(zip(new, map(self._generated, self.generate(new)), strict=True))
        made = (source for each in suite.generators for source in self._made[each])
        return [each for each in made if suite.tag in (None, *each.settings.tags)]

    def _generated(self, folder: Path | Untestable) -> list[Source]:
        if isinstance(folder, Untestable):
            self.failures.append(folder)
            return []
        entries = {
            name: ModelSettings.model_validate(entry, context={"folder": folder})
            for name, entry in json.loads((folder / "settings.json").read_text()).items()
        }
        found = [self._declared(name, e, folder)[0] for name, e in entries.items() if e.declares]
        files = sources_at(folder) if len(found) < len(entries) else []
        return found + [replace(s, is_named=True, settings=entries[s.name]) for s in files]
