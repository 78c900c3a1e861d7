"""Non-maximum suppression, alone and at the end of a detector."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..quantization import calibrated
from ..sketch import Sketch
from ..templates import Outputs, recipe
from ..tensors import Tensor

# Corners. The first three overlap, and so do the next two.
_BOXES = np.array(
    [
        [0.0, 0.0, 1.0, 1.0],
        [0.0, 0.1, 1.0, 1.1],
        [0.0, -0.6, 1.0, 0.4],
        [0.0, 3.0, 1.0, 4.0],
        [0.1, 3.1, 1.1, 4.1],
        [3.0, 0.0, 5.0, 1.0],
        [6.0, 6.0, 7.0, 8.0],
    ],
    np.float32,
)
_SCORES = np.array([0.75, 0.9, 0.62, 0.95, 0.51, 0.33, 0.21], np.float32)


def _first_of(s: Sketch, lists: Sequence[Tensor], axis: int) -> list[Tensor]:
    """Cuts `lists` to their first entries, as nothing says what fills up a list that is short."""
    firsts = []
    for entries in lists:
        size = list(entries.shape)
        size[axis] = 1
        begin = s.constant([0] * len(size))
        firsts.append(s.op("SLICE", entries, begin, s.constant(size), dtype=entries.dtype))
    return firsts


@recipe("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def non_max_suppression(s: Sketch) -> Outputs:
    corners = _BOXES[:, [2, 3, 0, 1]] if s.flag("flipped") else _BOXES
    most, least_score = s.named("limit", count=(3, 0.0), one=(1, 0.0), score=(6, 0.43))
    inputs = [
        s.operand("boxes", corners),
        s.operand("scores", _SCORES),
        s.setting("most", most),
        s.setting("overlap", s.pick("overlap", 0.5, 0.125), "float32"),
        s.setting("least_score", least_score, "float32"),
    ]
    dtypes = ["int32", "int32"]
    if s.name.endswith("V5"):
        inputs.append(s.setting("sigma", s.pick("sigma", 0.0, 0.5), "float32"))
        dtypes.insert(1, "float32")
    *lists, count = s.many(s.name, inputs, dtypes)
    if most > 3:
        lists = _first_of(s, lists, 0)
    return [*lists, count]


@recipe("TFLite_Detection_PostProcess")
def detection_post_process(s: Sketch) -> Outputs:
    s.typed("float32", "uint8")
    classes = 2
    columns = classes if s.flag("no_background") else classes + 1
    offsets = s.data("offsets", (1, len(_BOXES), 4), -0.4, 0.5)
    scores = s.data("scores", (1, len(_BOXES), columns), 0.05, 0.95)
    # Rows that move make other boxes, so these overlap either much or not at all.
    corners = _BOXES[[0, 0, 3, 3, 5, 6, 6]]
    anchors = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    quantization = calibrated(anchors, "uint8") if s.is_quantized else None
    most, least_score = s.named("limit", count=(3, 0.0), score=(7, 0.5))
    *lists, count = s.many(
        s.name,
        [offsets, scores, s.constant(anchors, quantization)],
        ["float32"] * 4,
        max_detections=most,
        max_classes_per_detection=1,
        detections_per_class=3,
        use_regular_nms=s.flag("regular"),
        nms_score_threshold=least_score,
        nms_iou_threshold=0.5,
        num_classes=classes,
        y_scale=10.0,
        x_scale=8.0,
        h_scale=5.0,
        w_scale=4.0,
    )
    if most > 3:
        lists = _first_of(s, lists, 1)
    return [*lists, count]
