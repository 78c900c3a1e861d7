"""Attempts as the spool holds them. Workers pack them, so this needs only the standard library."""

import json
import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, PassRun, UsedFunctions, with_enums
from zoowatch.zoo.support.hashing import digest

_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))

# Pass runs are binary, as parsing them would take longer than all the rest of ingestion. They are
# their count, a record for each, and then their texts. A record has a double for a time, and else
# an integer, which for a text is its index. None is NaN, or -1.
_COUNT = struct.Struct("<I")
CODES = {name: "d" if name.endswith("_ms") else "i" for name in PassRun._fields}
RECORD = struct.Struct("<" + "".join(CODES.values()))
TEXT_COLUMNS = ("name", "stage", "verdict", "diagnostic", "fingerprint")
TEXT_END = b"\xff"  # UTF-8 has no such byte.
_NONE = [math.nan if code == "d" else -1 for code in CODES.values()]
_IS_TEXT = [name in TEXT_COLUMNS for name in CODES]


class PackedAttempt(NamedTuple):
    """Its rows, encoded, and the little that a driver reads of it."""

    job: str
    outcome: Outcome
    inherited_from: str | None
    row: bytes  # JSON, where `passes` is the length of the next field
    passes: bytes
    footprints: dict[str, bytes]  # by id; its own comes last


Recordable = Attempt | PackedAttempt


def pack(attempt: Attempt) -> PackedAttempt:
    passes, footprints = pack_passes(attempt.passes), _footprints(attempt)
    row = vars(attempt) | {
        "passes": len(passes),
        "touched": None,
        "functions": None,
        "footprint": next(reversed(footprints), attempt.footprint),
    }
    encoded = encode({name: value for name, value in row.items() if value is not None})
    return PackedAttempt(
        attempt.job, attempt.outcome, attempt.inherited_from, encoded, passes, footprints
    )


def unpack(packed: PackedAttempt) -> Attempt:
    row = with_enums(json.loads(packed.row))
    row["passes"] = _unpack_passes(packed.passes)
    attempt = Attempt(**row)
    if packed.footprints:
        base, *own = map(json.loads, packed.footprints.values())
        attempt.touched, attempt.footprint = base["files"], None
        for each in own:
            attempt.functions = UsedFunctions(
                base["whole_files"], base["functions"], each["functions"]
            )
    return attempt


def encode(row: object) -> bytes:
    # Compilers print all sorts of bytes, and DuckDB takes only valid UTF-8.
    return _JSON.encode(row).encode(errors="replace")


def pack_passes(runs: Sequence[Sequence[Any]]) -> bytes:
    texts: dict[str, int] = {}
    parts = [_COUNT.pack(len(runs))]
    for run in runs:
        values = [
            none if value is None else texts.setdefault(value, len(texts)) if is_text else value
            for value, none, is_text in zip(run, _NONE, _IS_TEXT, strict=True)
        ]
        parts.append(RECORD.pack(*values))
    return b"".join([*parts, *(str.encode(text, errors="replace") + TEXT_END for text in texts)])


def records_and_texts(passes: bytes) -> tuple[bytes, bytes]:
    end = _COUNT.size + _COUNT.unpack_from(passes)[0] * RECORD.size
    return passes[_COUNT.size : end], passes[end:]


def _unpack_passes(passes: bytes) -> list[PassRun]:
    records, joined = records_and_texts(passes)
    texts = joined.split(TEXT_END)

    def value(name: str, number: Any) -> Any:
        if CODES[name] == "d":
            return None if math.isnan(number) else number
        if number < 0:
            return None
        if name in TEXT_COLUMNS:
            return texts[number].decode()
        return bool(number) if name == "changed" else number

    return [PassRun(*map(value, CODES, record)) for record in RECORD.iter_unpack(records)]


def _footprints(attempt: Attempt) -> dict[str, bytes]:
    if attempt.touched is None:
        return {}
    files, used = tuple(attempt.touched), attempt.functions
    if used is None:
        return dict([_shared_row(files=files)])
    base, row = _shared_row(
        files=files, whole_files=tuple(used.whole_files), functions=tuple(used.shared)
    )
    own = digest(base, used.own)
    return {base: row, own: encode({"id": own, "base": base, "functions": used.own})}


@lru_cache(maxsize=16)
def _shared_row(**columns: tuple[object, ...]) -> tuple[str, bytes]:
    """Thousands of jobs have the same long row. As one object, it is pickled once for them all."""
    key = digest(*columns.values())
    return key, encode({"id": key, **columns})
