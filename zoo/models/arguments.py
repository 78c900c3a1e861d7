"""Decides what a MODEL argument means, and finds the models that it stands for.

A user's name goes before a built-in one: first a suite or a model that the config declares, then a
folder that holds models, and only then a built-in suite. builtin/NAME is always the built-in suite.
Whenever a name could mean two things, a note says which was taken.
"""

import glob
import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path

from zoowatch.zoo.config import Config, ModelSettings
from zoowatch.zoo.config.pipelines import OwnPath, find_passes
from zoowatch.zoo.models import hub, pytest_suites
from zoowatch.zoo.models.entries import by_entry
from zoowatch.zoo.models.file_names import under_a_text_name
from zoowatch.zoo.models.folders import holds_models, sources_at
from zoowatch.zoo.models.full_names import built_in_hint, full_names
from zoowatch.zoo.models.model import Source
from zoowatch.zoo.models.naming import named_apart, possible_names
from zoowatch.zoo.models.passed_over import advice_on, possible_models, unused
from zoowatch.zoo.models.pytest_suites import Collect
from zoowatch.zoo.models.suites import (
    BUILT_IN,
    DEFAULT_SUITE,
    MOST_PARTS,
    NIGHTLY,
    SUITES,
    Suite,
    built_in_suite,
)
from zoowatch.zoo.support.errors import Untestable, UserError, near_miss, suggest
from zoowatch.zoo.support.paths import local_path
from zoowatch.zoo.support.python_files import folder_state
from zoowatch.zoo.support.words import listing

# Runs a suite's generators. Returns the folder that each filled, or why it could not.
Generate = Callable[[Sequence[str]], Sequence[Path | Untestable]]


def argument_for(origin: str, config: Config) -> str:
    """Return the MODEL argument that finds a stored `origin` again from the current folder.

    A folder's origin is its full path. So a built-in suite's name never meant a folder, even if the
    current folder has one of that name.
    """
    name = origin.partition(":")[0]
    if name.startswith(BUILT_IN) or config.declares(name):
        return origin
    if built_in_suite(name) and Path(name).is_dir():
        return BUILT_IN + origin
    return origin


class Finder:
    """Finds the sources of MODEL arguments, and collects what the user must be told about them."""

    def __init__(
        self,
        config: Config,
        generate: Generate,
        collect: Collect | None,
        own_path: OwnPath,
        nightly: Sequence[str],
        stored: Mapping[str, str],
    ) -> None:
        self.stored = stored
        self.nightly = nightly
        self.config = config
        self.own_path = own_path
        self.collect = collect
        self.generate = generate
        self.mistakes: list[str] = []
        self.failures: list[Untestable] = []
        self.notes: list[str] = []
        self.passed_over: dict[Path, list[Path]] = {}  # by the user's folder that holds them
        self._open_suites: list[str] = []
        # Many arguments may name one generator, or one folder.
        self._by_generator: dict[str, list[Source]] = {}
        self._patterns: set[str] = set()  # that built-in suites were asked for
        self._holds_models: dict[Path, bool] = {}

    def default_arguments(self, base: Path) -> list[str]:
        """Return what to run when no MODEL is named: the declared models, or the default suite."""
        if self.config.declared_models:
            return self.config.declared_models
        users = self._users_own(DEFAULT_SUITE, base)
        if users is None:
            return [DEFAULT_SUITE]
        self._note(
            f"No MODEL is named, so this takes the built-in suite {DEFAULT_SUITE}, and not "
            f"{users}. For that, name {DEFAULT_SUITE}."
        )
        return [BUILT_IN + DEFAULT_SUITE]

    def find_all(self, arguments: Sequence[str], base: Path) -> list[Source]:
        """Return the sources of `arguments`, whose paths start from `base`.

        A mistake in one argument is recorded, and does not stop the others.
        """
        sources = []
        for argument in arguments:
            try:
                origin = self._origin(argument, base)
                for source in by_entry(self._find(argument, base)):
                    sources.append(replace(source, origin=source.own_origin or origin))
            except UserError as error:
                self.mistakes.append(str(error))
        return sources

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _origin(self, argument: str, base: Path) -> str:
        """Spell `argument` so that it finds the same models from any folder."""
        if self._are_tests(argument, base):
            return pytest_suites.from_anywhere(argument, base)
        name = argument.partition(":")[0]
        if name == "hf" or self.config.declares(name) or self._built_in_meant(name, base):
            return argument
        path = local_path(argument, base)
        if path.parent.is_dir():
            path = under_a_text_name(path)
        return str(path)

    def _are_tests(self, argument: str, base: Path) -> bool:
        """Whether `argument` is pytest:PATH, and no pattern for a user's suite or folder pytest."""
        is_taken = "pytest" in self.config.suites or (base / "pytest").is_dir()
        return argument.startswith(pytest_suites.PREFIX) and not is_taken

    def _built_in_meant(self, name: str, base: Path) -> Suite | None:
        """Return the built-in suite that `name` means, unless the user has taken that name."""
        suite = built_in_suite(name)
        if suite is None:
            return None
        users = self._users_own(name, base)
        if name.startswith(BUILT_IN):
            if users:
                self._note(f"{name} is always the built-in suite, and not {users}.")
            return suite
        if users:
            self._note(f"{name} is {users}. For the built-in suite, write {BUILT_IN}{name}.")
            return None
        if (base / name).is_dir():
            self._note(f"{name} is the built-in suite, as the folder {base / name} holds no model.")
        return suite

    def _users_own(self, name: str, base: Path) -> str | None:
        """Describe the suite, the declared model or the folder of models that is called `name`."""
        if name in self.config.suites:
            return f"[suites.{name}] in the config"
        if name in self.config.declared_models:
            return f"[models.{name}] in the config"
        folder = base / name
        if folder not in self._holds_models:
            self._holds_models[folder] = holds_models(folder)
        if self._holds_models[folder]:
            return f"the folder {folder}"
        return None

    def _find(self, argument: str, base: Path, pattern: str = "*") -> list[Source]:
        """Return the sources of `argument`, or at least those whose names match `pattern`."""
        if self.collect and self._are_tests(argument, base):
            try:
                return pytest_suites.tests_at(argument, base, self.collect)
            except Untestable as error:
                self.failures.append(error)
                return []
        if suite := self._built_in_meant(argument, base):
            name = argument.removeprefix(BUILT_IN)
            if name == NIGHTLY:
                return self._nightly(pattern)
            return self._built_in({name: suite}, pattern)
        if argument in self.config.suites:
            return [replace(source, suite=argument) for source in self._configured_suite(argument)]
        entry = self.config.models.get(argument)
        if entry and entry.declares:
            sources = self._declared(argument, entry, self.config.folder)
            if entry.path:
                self._look_through(local_path(entry.path, self.config.folder), sources, pattern)
            return sources

        if argument.startswith(hub.SITE):
            repo = "/".join(argument.removeprefix(hub.SITE).split("/")[:2])
            raise UserError(f"{argument} is a web page. For its model, write hf:{repo}.")
        path = local_path(argument, base)
        within, _, ending = argument.rpartition(":")
        if within not in ("", "hf") and not path.exists():
            return self._matching(within, ending, base)
        sources = self._own_script(path) or self._at(argument, base)
        self._look_through(path, sources, pattern)
        if path.is_file() and (path.parent / "test_data_set_0").is_dir():
            self.notes.append(f"To use the data sets beside {path.name}, name its folder instead.")
        return sources

    def _look_through(self, path: Path, sources: list[Source], pattern: str) -> None:
        """Record the files below `path` that fit `pattern`, and that none of `sources` uses."""
        if path.is_dir():
            files = [file for file in possible_models(path) if fnmatchcase(file.stem, pattern)]
            self.passed_over.setdefault(path, []).extend(unused(files, sources))

    def _matching(self, within: str, pattern: str, base: Path) -> list[Source]:
        """Return the models of the suite or folder `within` whose names match `pattern`."""
        members = named_apart(by_entry(self._find(within, base, pattern)))
        chosen = []
        for source in members:
            name_of_file = source.name.removesuffix(source.name_ending)
            if fnmatchcase(source.name, pattern) or fnmatchcase(name_of_file, pattern):
                chosen.append(source)
        if not chosen:
            # Beside other folders, a model may have had a longer name.
            for source in members:
                if pattern in map(glob.escape, possible_names(source)):
                    chosen.append(source)
        if not chosen:  # It may be among what could not be read.
            chosen = [source for source in members if source.problem and source.is_repository]
        if not chosen and not self.failures:
            hint = suggest(pattern, (source.name for source in members))
            if not members and built_in_suite(within):  # Only a part of it was generated.
                hint = "No name there starts like that. See docs/reference/suites.md."
            folder = local_path(within, base)
            if files := self.passed_over.pop(folder, None):
                hint = advice_on(files, folder)
            raise UserError(f"{within} has no model {pattern!r}. {hint}")
        if chosen and built_in_suite(pattern):  # A stored model's bare name arrives as a pattern.
            self._note(
                f"{pattern} is a model in {within}. For the built-in suite, write "
                f"{BUILT_IN}{pattern}."
            )
        return chosen

    def _own_script(self, path: Path) -> list[Source]:
        """Return the script at `path`, if it is one of which each commit runs its own."""
        if path.suffix == ".py" and (in_checkout := self.own_path(path)):
            return [Source(path.stem, path, in_checkout=in_checkout)]
        return []

    def _at(self, place: str, base: Path) -> list[Source]:
        """Return the models at `place`, which is a file, a folder or a download."""
        if place.startswith("hf:"):
            return hub.sources_at(place)
        path = local_path(place, base)
        if not place or not path.exists():
            raise UserError(
                f"{place!r} is not a suite or a model's name, and there is no file or folder "
                f"{path}. {self._hint_for(place, base)}"
            )
        return sources_at(path)

    def _hint_for(self, place: str, base: Path) -> str:
        """Suggest what a `place` that does not exist in `base` may have meant."""
        if names := full_names(place, self.config, self.stored, base):
            return f"Write {listing(list(map(shlex.quote, names)), between=' or ')}."
        if place.startswith(BUILT_IN):
            return suggest(place.removeprefix(BUILT_IN), SUITES)
        path = local_path(place, base)
        known = [*SUITES, *self.config.suites, *self.config.declared_models]
        neighbours = [entry.name for entry in path.parent.glob("*")] if place else []
        hints = []
        if close := near_miss(path.name, neighbours) or near_miss(place, known):
            hints.append(f"Did you mean {close!r}?")
        if address := hub.address_for(place):
            hints.append(f"For a model on huggingface.co, write {address}.")
        elif hint := built_in_hint(place):
            hints.append(hint)
        if not hints:
            hints.append(suggest(place, known))
            if place and "/" not in place:
                hints.append(f"A suite's model is written SUITE:{place}, as in smoke:cnn.")
        return " ".join(hints)

    def _declared(self, name: str, entry: ModelSettings, base: Path) -> list[Source]:
        """Return the model, or the folder of models, that the `entry` [models.`name`] declares."""
        if entry.builder:
            place = entry.builder.rpartition(":")[0]
            sources = self._at(place, base)
        else:
            place = entry.path or ""
            sources = self._own_script(local_path(place, base)) or self._at(place, base)
        passes = find_passes(entry.passes, f"[models.{name}]", base, self.own_path)
        sources = [replace(source.tuned_by(entry), passes=passes) for source in sources]
        if entry.builder:
            state = folder_state(local_path(place, base).parent)
            sources = [replace(source, folder_state=state) for source in sources]
        if entry.checkpoint and not entry.checkpoint.startswith("hf:"):
            folder = local_path(entry.checkpoint, base)
            if not folder.is_dir():
                text = f"[models.{name}] names the checkpoint {folder}: no such folder."
                if address := hub.address_for(entry.checkpoint):
                    text += f" For one on huggingface.co, write {address}."
                raise UserError(text)
            sources = [replace(source, checkpoint=folder) for source in sources]
        # A folder of models keeps their names, also while it holds just one.
        if len(sources) == 1 and _is_all_of(sources[0], local_path(place, base)):
            return [replace(sources[0], name=name, is_named=True)]
        return [replace(source, suite=name) for source in sources]

    def _configured_suite(self, name: str) -> list[Source]:
        if name in self._open_suites:
            advice = f"For a folder, write ./{name}."
            if built_in_suite(name):
                advice += f" For the built-in suite, write {BUILT_IN}{name}."
            raise UserError(f"[suites.{name}] includes itself. {advice}")
        self._open_suites.append(name)
        try:
            return self.find_all(self.config.suites[name].models, self.config.folder)
        finally:
            self._open_suites.pop()

    def _nightly(self, pattern: str) -> list[Source]:
        suites = {}
        for name in self.nightly:
            if name == NIGHTLY or name not in SUITES:
                raise UserError(
                    f"The adapter's `nightly` names {name!r}, which is no other built-in suite. "
                    f"{suggest(name, SUITES.keys() - {NIGHTLY})}"
                )
            suites[name] = SUITES[name]
        sources = self._built_in(suites, pattern)
        return [replace(source, own_origin=f"{BUILT_IN}{source.suite}") for source in sources]

    def _built_in(self, suites: dict[str, Suite], pattern: str) -> list[Source]:
        """Return the models of `suites`, which go by name and are generated side by side."""
        self._patterns.add(pattern)
        if len(self._patterns) <= MOST_PARTS:
            suites = {name: suite.part(pattern) for name, suite in suites.items()}
        wanted = chain.from_iterable(suite.generators for suite in suites.values())
        missing = [name for name in dict.fromkeys(wanted) if name not in self._by_generator]
        for generator, folder in zip(missing, self.generate(missing), strict=True):
            self._by_generator[generator] = self._generated(folder, generator.partition("#")[2])
        sources = []
        for name, suite in suites.items():
            for generator in suite.generators:
                for source in self._by_generator[generator]:
                    if suite.tag is None or suite.tag in source.settings.tags:
                        sources.append(replace(source, suite=name))
        return sources

    def _generated(self, folder: Path | Untestable, prefix: str) -> list[Source]:
        """Return the models that a generator wrote to `folder`, or record why it failed.

        Only those whose names start with `prefix` are read, as the folder may hold a whole suite.
        """
        if isinstance(folder, Untestable):
            self.failures.append(folder)
            return []
        entries = {}
        sources = []
        for name, table in json.loads((folder / "settings.json").read_text()).items():
            if not name.startswith(prefix):
                continue
            entry = ModelSettings.model_validate(table, context={"folder": folder})
            entries[name] = entry
            if entry.declares:
                sources.append(self._declared(name, entry, folder)[0])
        if len(sources) < len(entries):  # The other entries are for the files of their names.
            for source in sources_at(folder):
                if source.name.startswith(prefix):
                    sources.append(replace(source, is_named=True, settings=entries[source.name]))
        return sources


def _is_all_of(source: Source, path: Path) -> bool:
    """Whether `path` is the one model `source`, and not a folder that merely holds it."""
    if source.data_sets or not path.is_dir():
        return True
    return source.format in ("saved-model", "pretrained") and source.path.parent == path
