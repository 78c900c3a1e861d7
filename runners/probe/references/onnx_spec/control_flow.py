"""Loops, and the containers that they carry."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import helper

from zoowatch_probe.references.onnx_spec.operator import Array, Operator


class _WithBody(Operator):
    def need_context(self) -> bool:
        return True

    def run_body(self, *inputs: Any) -> list[Any]:
        body = self.given["body"]
        feeds = {**self.given["context"], **dict(zip(body.input_names, inputs))}
        return list(body.run(None, feeds, attributes=self.given["attributes"]))


class Loop(_WithBody):
    """onnx's joins the turns' outputs without a new axis, and needs a condition."""

    def compute(self, *inputs: Any) -> list[Any]:
        most_turns, condition, *carried = inputs
        goes_on = np.array(True) if condition is None else condition
        turns: list[list[Array]] = []
        while goes_on and (most_turns is None or len(turns) < most_turns):
            said, *outputs = self.run_body(np.array(len(turns), np.int64), goes_on, *carried)
            if condition is not None:
                goes_on = said
            turns.append(outputs[len(carried) :])
            carried = outputs[: len(carried)]
        if turns:
            return [*carried, *map(np.stack, zip(*turns))]
        scanned_types = self.given["body"].output_types[1 + len(carried) :]
        return [*carried, *map(_no_turns, scanned_types)]


def _no_turns(declared: Any) -> Array:
    tensor = declared.tensor_type
    shape = [dim.dim_value for dim in tensor.shape.dim]
    return np.zeros([0, *shape], helper.tensor_dtype_to_np_dtype(tensor.elem_type))


class Scan(_WithBody):
    """onnx's takes no axes and no directions."""

    def compute(self, *inputs: Any) -> list[Any]:
        state_count = len(inputs) - self.given["num_scan_inputs"]
        states = list(inputs[:state_count])
        scanned = []
        for index, value in enumerate(inputs[state_count:]):
            axis, step = self._course("input", index)
            scanned.append(np.moveaxis(value, axis, 0)[::step])
        turns = []
        for slices in zip(*scanned):
            outputs = self.run_body(*states, *map(np.asarray, slices))
            states = outputs[:state_count]
            turns.append(outputs[state_count:])
        stacked = []
        for index, values in enumerate(zip(*turns)):
            axis, step = self._course("output", index)
            stacked.append(np.stack(values[::step], axis))
        return states + stacked

    def _course(self, role: str, index: int) -> tuple[int, int]:
        """Return the axis and the step of the scanned input or output number `index`."""
        axes = self.given[f"scan_{role}_axes"]
        directions = self.given[f"scan_{role}_directions"]
        axis = axes[index] if axes else 0
        is_reversed = directions and directions[index]
        return axis, -1 if is_reversed else 1


class Optional(Operator):
    """onnx's wraps the value in a list, which its other operators do not unwrap."""

    def run(self, *inputs: Any, **_: Any) -> tuple[Any, ...]:
        return inputs or (None,)  # `compute` could not return None.


class SequenceInsert(Operator):
    """onnx's puts at the front what belongs at the end."""

    def compute(self, *inputs: Any) -> list[Any]:
        sequence, tensor, *position = inputs
        longer = list(sequence)
        longer.insert(position[0].item() if position else len(longer), tensor)
        return [longer]
