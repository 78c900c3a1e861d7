"""Compilers take a TFLite file's first graph. This puts another signature's graph there."""

from __future__ import annotations

import struct

_SUBGRAPHS, _SIGNATURES = 2, 7  # fields of the schema's Model


def with_first_graph(content: bytes, index: int) -> bytes:
    """Without its signatures, which name graphs by their places."""
    data = bytearray(content)

    def follow(place: int) -> int:
        return place + int(struct.unpack_from("<I", content, place)[0])

    def vector(field: int) -> int:
        root = follow(0)
        fields = root - struct.unpack_from("<i", content, root)[0]
        return follow(root + struct.unpack_from("<H", content, fields + 4 + 2 * field)[0])

    first, other = (vector(_SUBGRAPHS) + 4 * (1 + each) for each in (0, index))
    struct.pack_into("<I", data, first, follow(other) - first)
    struct.pack_into("<I", data, other, follow(first) - other)
    struct.pack_into("<I", data, vector(_SIGNATURES), 0)
    return bytes(data)
