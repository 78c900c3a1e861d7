"""Compilers take a TFLite file's first graph. This puts another signature's graph there."""

from __future__ import annotations

import struct

_SUBGRAPHS, _SIGNATURES = 2, 7  # fields of the schema's Model


def with_first_graph(content: bytes, index: int) -> bytes:
    """Return the file `content`, with its graph number `index` and its first graph swapped.

    The signatures are dropped, because they name graphs by their places.
    """
    data = bytearray(content)

    def follow(place: int) -> int:
        """Return the place that the offset stored at `place` points to."""
        return place + int(struct.unpack_from("<I", content, place)[0])

    def vector(field: int) -> int:
        """Return the place of the model's vector `field`: its length, and then its entries."""
        root = follow(0)
        vtable = root - struct.unpack_from("<i", content, root)[0]
        return follow(root + struct.unpack_from("<H", content, vtable + 4 + 2 * field)[0])

    first = vector(_SUBGRAPHS) + 4
    other = first + 4 * index
    struct.pack_into("<I", data, first, follow(other) - first)
    struct.pack_into("<I", data, other, follow(first) - other)
    struct.pack_into("<I", data, vector(_SIGNATURES), 0)
    return bytes(data)
