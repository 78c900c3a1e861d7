"""Printed IR as it is kept, and the pass that was found behind a wrong answer."""

import base64
import zlib
from dataclasses import dataclass, field
from typing import Literal, TypedDict


class Snapshot(TypedDict):
    seq: int  # of the pass run
    name: str
    side: Literal["before", "after"]
    packed: str  # zlib, then base64


def text_of(snapshot: Snapshot) -> str:
    return zlib.decompress(base64.b64decode(snapshot["packed"])).decode(errors="replace")


@dataclass(frozen=True)
class Blame:
    job: str
    pass_name: str | None
    note: str
    ir: list[Snapshot] = field(default_factory=list)
