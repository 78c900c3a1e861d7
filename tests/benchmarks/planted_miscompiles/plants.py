"""Small miscompiles. Each is a wrong kernel, and so changes every layer that uses that kernel."""

from dataclasses import dataclass, field

import numpy as np

# The float in which a careless kernel would sum, as its bits of precision, by the model's dtype.
ACCUMULATOR_BITS = {"float32": 11, "float16": 11, "bfloat16": 8}


@dataclass
class Layer:
    """One call of a kernel, in float32."""

    y: np.ndarray  # what a right kernel gives
    dtype: str  # of the model
    channel_axis: int
    border_axis: int
    terms: int = 0  # how many input channels it sums over
    product: object = None  # gives the sum over a slice of those, with no bias
    memory: dict = field(default_factory=dict)  # kept between calls


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def with_bits(values, bits, rounding=np.round):
    mantissa, exponent = np.frexp(values)
    return np.ldexp(rounding(mantissa * 2**bits) / 2**bits, exponent)


def scaled_at(layer, axis, index, factor):
    y = layer.y.copy()
    np.moveaxis(y, axis, 0)[index] *= factor
    return y


def right(layer):
    return layer.y


def scale(layer):
    """Every value is 1% too large."""
    return layer.y * 1.01


def offset(layer):
    """Every value is too large by 2% of their RMS."""
    return layer.y + 0.02 * rms(layer.y)


def border(layer):
    """The last column, or the last token, is 10% too small."""
    return scaled_at(layer, layer.border_axis, -1, 0.9)


def channel(layer):
    """One channel is 20% too large."""
    return scaled_at(layer, layer.channel_axis, 1, 1.2)


def small_values_lost(layer):
    """Values below 10% of their RMS become zero."""
    return np.where(np.abs(layer.y) < 0.1 * rms(layer.y), 0, layer.y)


def peaks_clipped(layer):
    """Values are cut off at 90% of the largest one."""
    limit = 0.9 * np.abs(layer.y).max()
    return np.clip(layer.y, -limit, limit)


def truncation(layer):
    """Values keep 6 bits, and are cut towards zero."""
    return with_bits(layer.y, 6, np.trunc)


def accumulator(layer):
    """Sums are kept in 16 bits. In a QDQ model, that is bfloat16."""
    bits = ACCUMULATOR_BITS.get(layer.dtype, 8)
    total = layer.y - layer.product(slice(None))
    # Several terms at a time in a large layer, which is quicker and rounds less.
    stride = 1 + layer.y.size // 50_000
    for start in range(0, layer.terms, stride):
        total = with_bits(total + layer.product(slice(start, start + stride)), bits)
    return total


def last_term_dropped(layer):
    """A sum leaves out its last input channel."""
    return layer.y - layer.product(slice(-1, None))


def state_between_calls(layer):
    """Each call adds 2% of what the call before it gave."""
    y = layer.y + 0.02 * layer.memory.get("last", 0)
    layer.memory["last"] = y
    return y


def stale_border(layer):
    """The last column, or the last token, keeps its values of the first call."""
    y = layer.y.copy()
    first = layer.memory.setdefault("first", layer.y)
    np.moveaxis(y, layer.border_axis, 0)[-1] = np.moveaxis(first, layer.border_axis, 0)[-1]
    return y


def input_overwritten(layer):
    """The layers are right, but the call zeroes a value of its input afterwards."""
    return layer.y


NEED_A_SUM = ("accumulator", "last_term_dropped")
PLANTS = {
    plant.__name__: plant
    for plant in (
        right, scale, offset, border, channel, small_values_lost, peaks_clipped, truncation,
        accumulator, last_term_dropped, state_between_calls, stale_border, input_overwritten,
    )
}  # fmt: skip
