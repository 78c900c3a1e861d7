"""Ranks commits by how much they look like the cause of a change. It only steers a search."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from zoowatch.runners.builds.git.repository import Repository, Summary
from zoowatch.runners.builds.native.inputs import DOCUMENTS
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.results import Result
from zoowatch.zoo.store import queries
from zoowatch.zoo.store.database import Store

_FRAME = re.compile(r"[\w./+-]+\.(?:py|pyx|cc|cpp|cxx|c|h|hpp|cu|rs)\b")
_TESTS = re.compile(r"(^|/)(tests?|docs?)/|(^|/)test_[^/]*$")
_INNERMOST = 3  # files of a traceback; the outer ones are in every traceback
_MOST_OPERATORS = 8  # A model with more says little about which is at fault.
_SHOWN = 3


@dataclass(frozen=True)
class Clues:
    """Of the failing job."""

    passes: Sequence[str] = ()  # the one that failed, or else the pipeline's own
    traceback: str = ""
    operators: Collection[str] = ()
    files_read: Collection[str] = ()

    @classmethod
    def of(cls, store: Store, failing: Result, pass_name: str | None) -> Self:
        traces = queries.traces_of(store, failing.job)
        return cls(
            passes=[pass_name] if pass_name else traces.pipeline_passes,
            traceback=f"{failing.message or ''}\n{traces.diagnostic}",
            operators=failing.operators or (),
            files_read=traces.files_read,
        )


class Suspect(NamedTuple):
    chance: float  # that it is the cause, as far as its clues go
    reasons: list[str]


class _Rule(NamedTuple):
    chance: float  # which the commits that it fits divide among them
    reason: Callable[[Summary], str | None]


def rank(repository: Repository, commits: Sequence[str], clues: Clues) -> dict[str, Suspect]:
    """The likeliest first. Commits that fit no clue are left out."""
    summaries = repository.summaries(commits)
    chances: dict[str, float] = defaultdict(float)
    reasons = defaultdict(list)
    for rule in _rules(repository, summaries, clues):
        fitting = {c: why for c, summary in summaries.items() if (why := rule.reason(summary))}
        for commit, why in fitting.items():
            chances[commit] += rule.chance / len(fitting)
            reasons[commit].append(why)
    ordered = sorted(chances, key=lambda commit: -chances[commit])
    return {commit: Suspect(chances[commit], reasons[commit]) for commit in ordered}


def in_words(suspects: Mapping[str, Suspect], among: Collection[str]) -> str | None:
    first = [(commit, each) for commit, each in suspects.items() if commit in among][:_SHOWN]
    named = [f"{commit[:10]} ({', '.join(each.reasons[:2])})" for commit, each in first]
    return f"Suspects: {'; '.join(named)}." if named else None


def _rules(
    repository: Repository, summaries: Mapping[str, Summary], clues: Clues
) -> Iterator[_Rule]:
    code = {
        path
        for summary in summaries.values()
        for path in summary.paths
        if not _TESTS.search(path) and not path.endswith(DOCUMENTS)
    }
    passes = [name for name in dict.fromkeys(map(short_name, clues.passes)) if name]
    if passes and summaries:
        yield _Rule(0.55, _naming(passes))
        # A pass gives its name in quotes, and is often in a file of that name.
        quoting = repository.files_with([f'{name}"' for name in passes], list(summaries)[-1])
        plain = set(map(_letters, passes))
        named = {path for path in code if _letters(posixpath.basename(path).split(".")[0]) in plain}
        yield _Rule(0.55, _touching(named | (code & quoting), "edits {}, the pass's source"))
    frames = list(dict.fromkeys(reversed(_FRAME.findall(clues.traceback))))
    matches = [own for frame in frames if (own := {p for p in code if _is_frame(frame, p)})]
    yield _Rule(0.4, _touching(set().union(*matches[:_INNERMOST]), "edits {}, in the traceback"))
    if len(clues.operators) <= _MOST_OPERATORS:
        yield _Rule(0.2, _naming(clues.operators))
    yield _Rule(0.1, _touching(code & set(clues.files_read), "edits {}, which the job read"))


def _naming(names: Collection[str]) -> Callable[[Summary], str | None]:
    def reason(summary: Summary) -> str | None:
        title = re.sub(r"^(\s*\[[^]]*]|\s*[\w()-]+:)*\s*", "", summary.subject)
        words = re.findall(r"\w+", title)
        # "Add" and "Split" also begin a subject as verbs.
        nouns = set(map(_letters, words[1:] if words and words[0].istitle() else words))
        return next((f"its subject names {n}" for n in names if _letters(n) in nouns), None)

    return reason


def _touching(paths: Collection[str], wording: str) -> Callable[[Summary], str | None]:
    def reason(summary: Summary) -> str | None:
        found = next((path for path in summary.paths if path in paths), None)
        return found and wording.format(posixpath.basename(found))

    return reason


def _is_frame(frame: str, path: str) -> bool:
    return f"/{frame}".endswith(f"/{path}") or f"/{path}".endswith(f"/{frame.lstrip('./')}")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
