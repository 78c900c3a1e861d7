"""Attempts as the spool holds them. Workers pack them, so this needs only the standard library."""

import json
import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from zoowatch.zoo.records.machines import Machine
from zoowatch.zoo.records.outcomes import Outcome
from zoowatch.zoo.records.results import Attempt, PassRun, with_enums

_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))

# Pass runs are binary, as parsing them would take longer than all the rest of ingestion. They are
# their count, a record for each, and then their texts. A record has a double for a time, and else
# an integer, which for a text is its index. None is NaN, or -1.
_COUNT = struct.Struct("<I")
CODES = {name: "d" if name.endswith("_ms") else "i" for name in PassRun._fields}
RECORD = struct.Struct("<" + "".join(CODES.values()))
TEXT_COLUMNS = ("name", "stage", "verdict", "diagnostic", "fingerprint")
TEXT_END = b"\xff"  # UTF-8 has no such byte.
_NONE = {"d": math.nan, "i": -1}
_COLUMNS = [(name in TEXT_COLUMNS, _NONE[code]) for name, code in CODES.items()]


class PackedAttempt(NamedTuple):
    """An attempt's encoded rows, with the little that a driver reads of it."""

    job: str
    outcome: Outcome
    inherited_from: str | None
    row: bytes  # JSON, where `passes` is the length of the next field
    passes: bytes
    machine: Machine | None = None


Recordable = Attempt | PackedAttempt


def pack(attempt: Attempt, machine: Machine | None = None) -> PackedAttempt:
    """Encode `attempt`, which ran on `machine` if that is given."""
    passes = pack_passes(attempt.passes)
    row = vars(attempt) | {"passes": len(passes)}
    if machine:
        row["machine"] = machine.id
    return PackedAttempt(
        job=attempt.job,
        outcome=attempt.outcome,
        inherited_from=attempt.inherited_from,
        row=encode({name: value for name, value in row.items() if value is not None}),
        passes=passes,
        machine=machine,
    )


def unpack(packed: PackedAttempt) -> Attempt:
    row = with_enums(json.loads(packed.row))
    row["passes"] = _unpack_passes(packed.passes)
    return Attempt(**row)


def encode(row: object) -> bytes:
    # Compilers print all sorts of bytes, and DuckDB takes only valid UTF-8.
    return _JSON.encode(row).encode(errors="replace")


def pack_passes(runs: Sequence[Sequence[Any]]) -> bytes:
    text_indexes: dict[str, int] = {}
    parts = [_COUNT.pack(len(runs))]
    for run in runs:
        numbers = []
        for value, (is_text, none) in zip(run, _COLUMNS, strict=True):
            if value is None:
                numbers.append(none)
            elif is_text:
                numbers.append(text_indexes.setdefault(value, len(text_indexes)))
            else:
                numbers.append(value)
        parts.append(RECORD.pack(*numbers))
    for text in text_indexes:
        # Unlike a method call, this raises TypeError for what is no text, as ingestion expects.
        parts.append(str.encode(text, errors="replace") + TEXT_END)
    return b"".join(parts)


def records_and_texts(passes: bytes) -> tuple[bytes, bytes]:
    """Split packed `passes` into their records and their texts."""
    (count,) = _COUNT.unpack_from(passes)
    end = _COUNT.size + count * RECORD.size
    return passes[_COUNT.size : end], passes[end:]


def _unpack_passes(passes: bytes) -> list[PassRun]:
    records, joined_texts = records_and_texts(passes)
    texts = joined_texts.split(TEXT_END)

    def value_of(column: str, number: Any) -> Any:
        if CODES[column] == "d":
            return None if math.isnan(number) else number
        if number < 0:
            return None
        if column in TEXT_COLUMNS:
            return texts[number].decode()
        if column == "changed":
            return bool(number)
        return number

    return [PassRun._make(map(value_of, CODES, record)) for record in RECORD.iter_unpack(records)]
