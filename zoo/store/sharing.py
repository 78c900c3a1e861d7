"""What a shared export keeps. A column that is not named here stays out, new ones too."""

import re
from collections.abc import Callable
from typing import Any

import pyarrow

from zoowatch.zoo.analysis.verdicts.signatures import gist
from zoowatch.zoo.analysis.verdicts.telling_lines import telling_lines
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import FACTS, Attempt
from zoowatch.zoo.support.hashing import digest

Rule = Callable[[Any], Any]  # turns a column's value into what is shared of it

# These tables stay out. One team's acknowledgement must not excuse another team's regression, and
# what a machine has installed is private. So are a fork's operators and passes that no job ran.
LEFT_OUT = ("acknowledgements", "lapses", "patches", "deliveries", "machines", "inventories")

_SUFFIXES = (
    "c cc cpp cxx h hh hpp hxx inc inl def cu cuh cl hip metal mm py pyi pyx pxi pyc rs go java "
    "td mlir ll proto fbs cmake sh so dll dylib txt toml json yaml yml onnx tflite pb pt pt2"
)
# A word that holds one of these names a file. A word too many costs less than a leak.
_SIGNS_OF_A_FILE = re.compile(
    "|".join(
        [
            r"[/\\].*\w|\w.*[/\\]",
            rf"\.(?:{'|'.join(_SUFFIXES.split())})(?![\w.]*\w)",
            r"\w\.\w+[:(](?:N\b|\d)",  # with a line's number
        ]
    ),
    re.IGNORECASE,
)
# A test's parameters may hold spaces.
_WORD = re.compile(r"\S+::\w+\[[^\]]*\]\S*|\S+")
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")  # `gist` masks digits.


def _without_files(text: str) -> str:
    """Replace each word of `text` that names a file or a test by a code for that word.

    Texts that differ only in such a word still differ, so their failures do not become one.
    """

    def replace(word: re.Match[str]) -> str:
        if not _SIGNS_OF_A_FILE.search(word[0]):
            return word[0]
        return "PATH_" + digest(word[0])[:8].translate(_AS_LETTERS)

    return _WORD.sub(replace, text)


def _model_name(name: str) -> str:
    """Return a code in place of `name` if it is a test's id, or that of a file of tests."""
    if "::" in name or name.endswith(".py"):
        return "TEST_" + digest(name)[:16]  # A suite's many tests must not share a code.
    return name


def _shared_gist(message: str) -> str:
    """Return the gist of `message` without files. `gist` itself must stay, for users' `[known]`."""
    return _without_files(gist(message))


def _as_it_is(value: Any) -> Any:
    return value


def _kept(names: str, **others: Rule) -> dict[str, Rule]:
    """Return the rules that keep the columns in `names` as they are, and change the `others`."""
    return dict.fromkeys(names.split(), _as_it_is) | others


def _list_of(rules: dict[str, Rule]) -> Rule:
    """Make the rule for a list of structs, whose fields have these `rules`."""
    return lambda items: [_apply(rules, item) for item in items]


def _apply(rules: dict[str, Rule], row: dict[str, Any]) -> dict[str, Any]:
    shared = {}
    for name, rule in rules.items():
        if row.get(name) is not None:
            shared[name] = rule(row[name])
    return shared


def _without_private_message(row: dict[str, Any]) -> None:
    """Replace the message of `row`, an attempt, where even its gist may hold private text."""
    if row.get("outcome") == Outcome.UNTESTED:  # It may quote a build command or an address.
        row["message"] = "Our side failed."
    elif row.get("wrong"):  # It may quote a script, and its signature needs only its facts.
        facts: dict[str, Any] = {name: row.get(name) for name in FACTS}
        attempt = Attempt(row["job"], Outcome.MISMATCH, message=f"wrong {row['wrong']}", **facts)
        row["message"] = "\n".join(telling_lines(attempt))


def _findings(rules: dict[str, Rule]) -> Rule:
    """Make the rule for a search's findings. The message of a mismatch may quote a script."""

    def redact(findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
        rows = [_apply(rules, finding) for finding in findings]
        for row in rows:
            if row.get("kind") == Outcome.MISMATCH:
                row["message"] = "wrong outputs"
        return rows

    return redact


def _versions(packages: list[tuple[str, str]]) -> list[tuple[str, str]]:
    shared = []
    for name, version in packages:
        is_url = ":" in version
        shared.append((name, "(from a URL)" if is_url else version))
    return shared


_RULES = {
    "runs": _kept("id started_at finished_at planned known seen_at arrival"),
    "commits": _kept("id parent"),
    "timings": _kept(
        "id run old new old_id new_id kind subject pass_name status ratio low high detectable "
        "rounds old_value new_value passes affected measured_at arrival"
    ),
    "blames": _kept("job pass_name", note=_without_files),
    "bundles": _kept("id regression kind job made_at arrival", title=_without_files),
    "rounds": _kept("id run head base state started_at finished_at zoo verdict arrival"),
    "zoos": _kept(
        "id", jobs=_list_of(_kept("pipeline target", model=_model_name, doubt=_shared_gist))
    ),
    "reported": _kept(
        "id regression identity pipeline target failure build opened_in closed_in number arrival",
        model=_model_name,
    ),
    "announcements": _kept("id regression event head arrival"),
    "removals": _kept("kind removed arrival", name=_model_name),
    "builds": _kept(
        "id label compiler kind version date python platform commit parents depth pr shares "
        "arrival backend frontends libraries",
        native=lambda folders: [("native code", digest(sorted(folders)))] if folders else [],
        packages=_versions,
        problem=lambda _: "It could not be built or loaded.",
    ),
    "models": _kept("id reference operators dtypes size"),
    "jobs": _kept(
        "key pairing shares backend code_path model_id frontend suite tags build build_id "
        "pipeline target run arrival network identity series timeout memory",
        model=_model_name,
    ),
    "attempts": _kept(
        "number id job run finished_at outcome stage pass_name goal stages checkers composites "
        "relative_error imported inherited_attempt "
        "latencies_ms max_error peak_memory inherited_from hardware code conversion layers pruned "
        "frozen unreadable passes_before offloaded left_behind fallbacks drift score tokens "
        "wrong at_fault right_without converting compared cause signal outdated rebuilt",
        message=_shared_gist,
        faults=_list_of(_kept("pass_name stage checker usual", diagnostic=_shared_gist)),
        unknown_types=_list_of(_kept("output part axis operator type pass_name stage regained_in")),
    ),
    "pass_runs": _kept(
        "attempt seq parent depth name stage start_ms wall_ms self_cpu_ms verdict fingerprint "
        "changed"
    ),
    "searches": _kept(
        "id run good bad fix started_at finished_at native_builds native_seconds steps arrival",
        findings=_findings(
            _kept(
                "status candidates pr last_before first_after kind stage pass_name pipelines",
                models=lambda names: list(map(_model_name, names)),
                jobs=_list_of(_kept("pipeline target identity failure", model=_model_name)),
                message=_shared_gist,
            )
        ),
    ),
}


def redacted(table: str, batch: Any) -> Any:
    """Return what is shared of `batch`, which holds rows of `table`."""
    rules = _RULES[table]
    if table == "pass_runs":  # Too many to go row by row.
        columns = []
        for column in batch.schema:
            if column.name in rules:
                columns.append(batch[column.name])
            else:
                columns.append(pyarrow.nulls(len(batch), column.type))
        return pyarrow.RecordBatch.from_arrays(columns, schema=batch.schema)
    rows = [_apply(rules, row) for row in batch.to_pylist()]
    if table == "attempts":
        for row in rows:
            _without_private_message(row)
    return pyarrow.RecordBatch.from_pylist(rows, batch.schema)
