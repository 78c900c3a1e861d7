"""From the MODEL arguments to models."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from zoo.config import Config, ModelSettings, local_path
from zoo.errors import Untestable, UserError, suggest
from zoo.models import hub
from zoo.models.folders import sources_at
from zoo.models.model import Model, Source, identify
from zoo.models.suites import DEFAULT_SUITE, SUITES

# Runs a suite's generator, and returns the folder that it filled.
Generate = Callable[[str], Path]


@dataclass
class Selection:
    models: list[Model] = field(default_factory=list)
    # Bad input. It is reported, and does not stop the other models.
    mistakes: list[str] = field(default_factory=list)


def select_models(
    arguments: Sequence[str], config: Config, generate: Generate, tags: Sequence[str] = ()
) -> Selection:
    finder = _Finder(config, generate)
    declared = [name for name, settings in config.models.items() if settings.path]
    by_name: dict[str, list[Model]] = defaultdict(list)
    found = finder.find_all(arguments or declared or [DEFAULT_SUITE], Path.cwd())
    for source in found:
        settings = source.settings.overlaid_with(finder.settings_for(source))
        if tags and not set(tags) & set(settings.tags) and not source.problem:
            continue
        named = [*settings.inputs.values(), *settings.outputs]
        if missing := [file for file in named if not file.is_file()]:
            finder.mistakes.append(f"[models.{source.name}] names {missing[0]}: no such file.")
            continue
        model = identify(replace(source, settings=settings))
        if all(model.id != other.id for other in by_name[model.name]):
            by_name[model.name].append(model)

    selection = Selection(mistakes=finder.mistakes)
    for name, namesakes in by_name.items():
        if len(namesakes) == 1:
            selection.models += namesakes
        else:
            selection.mistakes.append(
                f"{len(namesakes)} different models have the same name, {name!r}, so none of them "
                f"was run: {' and '.join(str(model.path) for model in namesakes)}. Rename one, "
                'or give it a name in the config: [models.NAME] with path = "...".'
            )
    if tags and found and not by_name:
        known = {
            tag for s in found for tag in s.settings.overlaid_with(finder.settings_for(s)).tags
        }
        selection.mistakes.append(f"No model has the tag {tags[0]!r}. {suggest(tags[0], known)}")
    return selection


class _Finder:
    def __init__(self, config: Config, generate: Generate) -> None:
        self.config = config
        self.generate = generate
        self.mistakes: list[str] = []
        self._open_suites: list[str] = []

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
        """An entry with no path tunes whichever model has its name."""
        entry = self.config.models.get(source.name)
        return entry if entry and not entry.path else None

    def _origin(self, argument: str, base: Path) -> str:
        names = {*SUITES, *self.config.suites, *self.config.models, "hf"}
        return argument if argument.partition(":")[0] in names else str(local_path(argument, base))

    def _find(self, argument: str, base: Path) -> list[Source]:
        if argument in self.config.suites or argument in SUITES:
            return [replace(source, suite=argument) for source in self._suite(argument)]
        entry = self.config.models.get(argument)
        if entry and entry.path:
            return self._declared(argument, entry)
        suite, _, pattern = argument.partition(":")
        if pattern and (suite in self.config.suites or suite in SUITES):
            members = self._find(suite, base)
            if chosen := [s for s in members if fnmatchcase(s.name, pattern) or s.problem]:
                return chosen
            hint = suggest(pattern, (source.name for source in members))
            raise UserError(f"The suite {suite} has no model {pattern!r}. {hint}")
        return self._at(argument, base)

    def _at(self, place: str, base: Path) -> list[Source]:
        if place.startswith("hf:"):
            return [hub.download(place)]
        path = local_path(place, base)
        if not place or not path.exists():
            names = [*SUITES, *self.config.suites]
            names += [name for name, entry in self.config.models.items() if entry.path]
            raise UserError(
                f"{place!r} is not a suite or a model's name, and there is no file or folder "
                f"{path}. {suggest(place, names)}"
            )
        return sources_at(path)

    def _declared(self, name: str, entry: ModelSettings) -> list[Source]:
        found = self._at(entry.path or "", self.config.folder)
        is_folder = local_path(entry.path or "", self.config.folder).is_dir()
        # A folder of models keeps their names, also while it holds just one.
        if len(found) == 1 and (found[0].data_sets or not is_folder):
            return [replace(found[0], name=name, settings=entry)]
        return [replace(source, settings=entry, suite=name) for source in found]

    def _suite(self, name: str) -> list[Source]:
        if name in SUITES:
            if name in self.config.suites:
                raise UserError(f"[suites.{name}] takes a built-in suite's name. Rename it.")
            return self._built_in(name)
        if name in self._open_suites:
            raise UserError(f"[suites.{name}] includes itself. For a folder, write ./{name}.")
        self._open_suites.append(name)
        try:
            return self.find_all(self.config.suites[name].models, self.config.folder)
        finally:
            self._open_suites.pop()

    def _built_in(self, name: str) -> list[Source]:
        suite = SUITES[name]
        with ThreadPoolExecutor() as pool:
            parts = list(pool.map(self._generated, suite.generators))
        parts += [self._declared(model, entry) for model, entry in suite.downloads.items()]
        return [source for part in parts for source in part]

    def _generated(self, generator: str) -> list[Source]:
        try:
            folder = self.generate(generator)
        except Untestable as error:
            return [Source(generator, Path(generator), problem=f"{error}\n{error.log}".strip())]
        settings = json.loads((folder / "settings.json").read_text())
        return [
            replace(source, settings=ModelSettings(**settings[source.name]))
            for source in sources_at(folder)
        ]
