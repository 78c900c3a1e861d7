"""Ranks commits by how much they look like the cause of a change. It only steers a search."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from zoowatch.runners.builds.git.repository import Repository, Summary
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.database import Store

_DOCUMENTS = (".md", ".rst", ".ipynb", ".png", ".jpg", ".svg")
_FRAME = re.compile(r"[\w./+-]+\.(?:py|pyx|cc|cpp|cxx|c|h|hpp|cu|rs)\b")
_TESTS = re.compile(r"(^|/)(tests?|docs?)/|(^|/)test_[^/]*$")
_TAGS = re.compile(r"^(\s*\[[^]]*]|\s*[\w()-]+:)*\s*")  # such as "[Relax]" or "fix(onnx):"
_INNERMOST = 3  # files of a traceback; the outer ones are in every traceback
_MOST_OPERATORS = 8  # A model with more says little about which is at fault.
_SHOWN = 3


@dataclass(frozen=True)
class Clues:
    """What the failing job tells about where its fault may be."""

    passes: Sequence[str] = ()  # the one that failed, or else the pipeline's own
    traceback: str = ""
    operators: Collection[str] = ()

    @classmethod
    def of(cls, store: Store, failing: Result, pass_name: str | None) -> Self:
        traces = queries.traces_of(store, failing.job)
        return cls(
            passes=[pass_name] if pass_name else traces.pipeline_passes,
            traceback=f"{failing.message or ''}\n{traces.diagnostic}",
            operators=failing.operators or (),
        )


class Suspect(NamedTuple):
    chance: float  # that it is the cause, as far as its clues go
    reasons: list[str]


class _Rule(NamedTuple):
    chance: float  # which the commits that it fits divide among them
    reason: Callable[[Summary], str | None]


def rank(repository: Repository, commits: Sequence[str], clues: Clues) -> dict[str, Suspect]:
    """Returns the `commits` that fit any of the `clues`, the likeliest first."""
    summaries = repository.summaries(commits)
    chances: dict[str, float] = defaultdict(float)
    reasons = defaultdict(list)
    for rule in _rules(repository, summaries, clues):
        fitting = []
        for commit, summary in summaries.items():
            if reason := rule.reason(summary):
                fitting.append(commit)
                reasons[commit].append(reason)
        for commit in fitting:
            chances[commit] += rule.chance / len(fitting)
    ordered = sorted(chances, key=lambda commit: -chances[commit])
    return {commit: Suspect(chances[commit], reasons[commit]) for commit in ordered}


def in_words(suspects: Mapping[str, Suspect], among: Collection[str]) -> str | None:
    """Returns a sentence that names the first few `suspects` that are `among` those commits."""
    named = []
    for commit, suspect in suspects.items():
        if commit in among:
            named.append(f"{commit[:10]} ({', '.join(suspect.reasons[:2])})")
    if not named:
        return None
    return f"Suspects: {'; '.join(named[:_SHOWN])}."


def _rules(
    repository: Repository, summaries: Mapping[str, Summary], clues: Clues
) -> Iterator[_Rule]:
    code = _edited_code(summaries)
    passes = [name for name in dict.fromkeys(map(short_name, clues.passes)) if name]
    if passes and summaries:
        yield _Rule(0.55, _naming(passes))
        sources = _sources_of(passes, code, repository, commit=list(summaries)[-1])
        yield _Rule(0.55, _touching(sources, "edits {}, the pass's source"))
    innermost = _innermost_files(clues.traceback, code)
    yield _Rule(0.4, _touching(innermost, "edits {}, in the traceback"))
    if len(clues.operators) <= _MOST_OPERATORS:
        yield _Rule(0.2, _naming(clues.operators))


def _edited_code(summaries: Mapping[str, Summary]) -> set[str]:
    """Returns the paths that the commits edit, other than tests and documents."""
    code = set()
    for summary in summaries.values():
        for path in summary.paths:
            if not _TESTS.search(path) and not path.endswith(_DOCUMENTS):
                code.add(path)
    return code


def _sources_of(
    passes: Sequence[str], code: set[str], repository: Repository, commit: str
) -> set[str]:
    """Returns the paths in `code` that seem to define one of the `passes` at `commit`."""
    # A pass gives its name in quotes, and is often in a file of that name.
    sources = code & repository.files_with([f'{name}"' for name in passes], commit)
    plain_names = set(map(_letters, passes))
    for path in code:
        stem = posixpath.basename(path).split(".")[0]
        if _letters(stem) in plain_names:
            sources.add(path)
    return sources


def _innermost_files(traceback: str, code: set[str]) -> set[str]:
    """Returns the paths in `code` for the innermost frames of `traceback` that match any."""
    matches = []
    for frame in dict.fromkeys(reversed(_FRAME.findall(traceback))):
        paths = {path for path in code if _is_frame(frame, path)}
        if paths:
            matches.append(paths)
    return set().union(*matches[:_INNERMOST])


def _naming(names: Collection[str]) -> Callable[[Summary], str | None]:
    """Makes a test of whether a commit's subject, after its tags, has one of the `names`."""

    def reason(summary: Summary) -> str | None:
        words = re.findall(r"\w+", _TAGS.sub("", summary.subject))
        if words and words[0].istitle():  # "Add" and "Split" also begin a subject as verbs.
            del words[0]
        nouns = set(map(_letters, words))
        for name in names:
            if _letters(name) in nouns:
                return f"its subject names {name}"
        return None

    return reason


def _touching(paths: Collection[str], wording: str) -> Callable[[Summary], str | None]:
    """Makes a test of whether a commit edits one of the `paths`, whose name goes in `wording`."""

    def reason(summary: Summary) -> str | None:
        for path in summary.paths:
            if path in paths:
                return wording.format(posixpath.basename(path))
        return None

    return reason


def _is_frame(frame: str, path: str) -> bool:
    return f"/{frame}".endswith(f"/{path}") or f"/{path}".endswith(f"/{frame.lstrip('./')}")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
