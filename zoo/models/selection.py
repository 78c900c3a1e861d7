"""Turns the MODEL arguments into the identified models that a command runs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoowatch.zoo.config import Config, ModelSettings
from zoowatch.zoo.config.pipelines import OwnPath, find_passes, nothing_is_own
from zoowatch.zoo.models import hub, pretrained
from zoowatch.zoo.models.arguments import Finder, Generate
from zoowatch.zoo.models.data_folders import data_sets_in
from zoowatch.zoo.models.entries import for_any_entry
from zoowatch.zoo.models.findings import has_findings
from zoowatch.zoo.models.model import Model, Source, identify
from zoowatch.zoo.models.naming import named_apart, possible_names
from zoowatch.zoo.models.passed_over import advice_on, unused
from zoowatch.zoo.models.pytest_suites import Collect
from zoowatch.zoo.models.suites import DEFAULT_SUITE
from zoowatch.zoo.support.errors import Untestable, UserError, namesakes_among, near_miss, suggest
from zoowatch.zoo.support.words import count, listing
from zoowatch_probe.facts import Phase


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
    own_path: OwnPath = nothing_is_own,
    nightly: Sequence[str] = (DEFAULT_SUITE,),
    say: hub.Say = lambda text: None,
    names: Collection[str] = (),
) -> Selection:
    """Find, name and identify the models that `arguments` stand for, and that have one of `tags`.

    `stored` has the file that each name in the store meant last. The models in the folder
    `findings` are added, whatever the arguments and the tags. `nightly` has the built-in suites
    that the argument of that name stands for. `say` hears of large downloads. If there are `names`,
    only the models that have one are wanted.
    """
    here = Path.cwd()
    finder = Finder(config, generate, collect, own_path, nightly, stored or {})
    sources = finder.find_all(arguments or finder.default_arguments(here), here)
    for folder, passed_over in finder.passed_over.items():
        if not names and (left := unused(passed_over, sources)):  # Another argument may name them.
            finder.notes.append(advice_on(left, folder))
    if findings and has_findings(findings):
        sources += finder.find_all([str(findings)], here)
    sources = named_apart(sources, stored)
    selection = Selection(
        mistakes=finder.mistakes,
        failures=finder.failures,
        notes=finder.notes,
        listed=_names_by_origin(sources),
    )

    by_name: dict[str, list[Model]] = defaultdict(list)
    known_tags: set[str] = set()
    for source in sources:
        if names and source.name not in names:
            continue
        source = source.tuned_by(_tuning_for(source, config))
        if source.entry:  # Its name stands for this function, whatever the config says.
            source = source.tuned_by(ModelSettings(signature=source.entry))
        settings = source.settings
        known_tags.update(settings.tags)
        is_wanted = not tags or set(tags) & set(settings.tags) or source.origin == str(findings)
        if not is_wanted and not source.problem:
            continue
        try:
            source = _with_data_and_metric(_as_pretrained(source), config.folder, own_path)
            model = identify(hub.fetched(source, say))
        except UserError as error:
            selection.mistakes.append(str(error))
            continue
        if any(model.id == namesake.id for namesake in by_name[model.name]):
            continue
        by_name[model.name].append(model)
        if model.settings.data and "generated" not in settings.tags:  # No user chose those files.
            files = count(sum(len(data_set.inputs) for data_set in model.data_sets), "input file")
            selection.notes.append(f"The `data` of {model.name} has {files}.")

    for name, namesakes in by_name.items():
        if len(namesakes) == 1:
            selection.models += namesakes
        else:
            selection.mistakes.append(
                f"{len(namesakes)} different models have the same name, {name!r}, so none of them "
                f"was run: {' and '.join(str(model.path) for model in namesakes)}. Rename one, "
                'or give it a name in the config: [models.NAME] with path = "...".'
            )
    selection.notes += _notes_on_misspelt_entries(sources, config)
    if names and not by_name and not selection.mistakes and not tags:
        selection.mistakes.append(f"No model is called {listing(sorted(names))} any more.")
    if tags and sources and not by_name:
        hint = suggest(tags[0], known_tags)
        selection.mistakes.append(f"No model has the tag {tags[0]!r}. {hint}")
    return selection


def _names_by_origin(sources: list[Source]) -> dict[str, set[str]]:
    """List the names that each argument stands for, unless a part of it could not be read."""
    unread = {source.origin for source in sources if source.problem}
    names: dict[str, set[str]] = {}
    for source in sources:
        if source.origin and source.origin not in unread:
            names.setdefault(source.origin, set())
            if not source.is_deleted:
                names[source.origin].add(source.name)
    return names


def _tuning_for(source: Source, config: Config) -> ModelSettings | None:
    """Return the config's entry that tunes `source`: the one for its name, or else its stem."""
    for name in _names_to_tune(source):
        entry = config.models.get(name)
        if entry and not entry.declares:
            return entry if name.endswith(source.name_ending) else for_any_entry(entry)
    return None


def _names_to_tune(source: Source) -> list[str]:
    """List the names by which the config may mean `source`. A function's come before its file's."""
    names = [source.name, possible_names(source)[0]]
    return names + [name.removesuffix(source.name_ending) for name in names]


def _with_data_and_metric(source: Source, folder: Path, own_path: OwnPath) -> Source:
    """Give `source` the data and the metric that its settings name from `folder`."""
    settings = source.settings
    for file in [*settings.inputs.values(), *settings.outputs]:
        if not file.is_file():
            raise UserError(f"[models.{source.name}] names {file}: no such file.")
    if settings.data:
        if source.format in ("relay", "relax", "builder", "script"):
            raise UserError(
                f"{source.name} has no reference to give the expected outputs for its `data`. "
                "Give it `inputs` and `outputs` instead."
            )
        source = replace(source, data_sets=data_sets_in(settings.data, source.name))
    if settings.metric and ":" in settings.metric:
        metric = find_passes([settings.metric], f"[models.{source.name}]", folder, own_path)
        source = replace(source, metric=metric)
    return source


def _as_pretrained(source: Source) -> Source:
    """Check the settings that are for a pretrained model, and fit them to its entry in `source`."""
    settings = source.settings
    if source.format != "pretrained" and settings.dtype:
        raise UserError(
            f"`dtype` is for models of transformers or timm, and {source.name} is {source.format}. "
            "Take it out, and name a file or a builder that has that dtype."
        )
    if source.problem or (source.format != "pretrained" and not source.is_repository):
        return source
    if not source.download and pretrained.are_pickled(pretrained.weights_in(source.path.parent)):
        hub.check_trust(source, str(source.path.parent))
    if settings.signature != Phase.DECODE:
        return source
    # Its inputs are what the reference generates.
    plain = ModelSettings()
    inputs = {key: getattr(plain, key) for key in ("data", "shapes", "dims", "ranges", "seed")}
    return replace(source, settings=settings.model_copy(update=inputs))


def _notes_on_misspelt_entries(sources: list[Source], config: Config) -> list[str]:
    """Point out each [models.NAME] that tunes no model, and nearly matches one.

    An entry with no near match is most likely for a model that this run leaves out.
    """
    present = set()
    for source in sources:
        present.update(_names_to_tune(source))
    untuned = present - config.models.keys()
    notes = []
    for name, entry in config.models.items():
        if entry.declares or name in present:
            continue
        close = namesakes_among(name, untuned)
        if stem := near_miss(name.removesuffix(Path(name).suffix), untuned):
            close.append(stem)
        if close:
            notes.append(f"[models.{name}] matches no model here. Is it for {close[0]}?")
    return notes
