"""Products, normalizations, attention and recurrent layers."""

from __future__ import annotations

import numpy as np

from ..schemas import Call, call, recipe
from ..sketch import Sketch, require


@recipe("MatMul")
def matmul(s: Sketch) -> Call:
    a, b = s.named(
        "shapes",
        matrices=((3, 5), (5, 4)),
        batched=((2, 3, 5), (2, 5, 4)),
        broadcast=((2, 1, 3, 5), (3, 5, 4)),
        batch_by_matrix=((2, 3, 5), (5, 4)),
        vector_first=((5,), (2, 5, 4)),
        vector_last=((2, 3, 5), (5,)),
        vectors=((5,), (5,)),
        one_row=((1, 67), (67, 35)),
        large=((19, 70), (70, 35)),
        empty_rows=((0, 5), (5, 4)),
        empty_inner=((3, 0), (0, 4)),
        matrix_by_batch=((3, 5), (2, 5, 4)),
        batch_of_one=((2, 3, 5), (1, 5, 4)),
        outer=((3, 1), (1, 4)),
        tiled=((2, 67, 259), (259, 131)),
    )
    s.cross("symbolic")
    return call(s.data("a", a), s.weights("b", b, a[-1]))


@recipe("Gemm")
def gemm(s: Sketch) -> Call:
    m, k, n = s.named(
        "sizes",
        small=(3, 5, 4),
        ones=(1, 1, 1),
        large=(19, 70, 35),
        no_k=(3, 0, 4),
        tiled=(67, 259, 131),
    )
    s.together("transA_1", "transB_1")
    flip_a = s.pick("transA", None, 1)
    flip_b = s.pick("transB", None, 1)
    c = s.named("C", row=(n,), scalar=(), column=(m, 1), full=(m, n))
    a = s.data("a", (k, m) if flip_a else (m, k))
    b = s.weights("b", (n, k) if flip_b else (k, n), k)
    return call(a, b, s.weights("c", c), transA=flip_a, transB=flip_b)


@recipe("GroupedMatMul")
def grouped_matmul(s: Sketch) -> Call:
    groups = s.values("groups", (3, 2), 0, 1, "int64")
    return call(s.data("x", (3, 4)), s.weights("w", (2, 4, 4), 4), groups, s.weights("b", (2, 4)))


@recipe("Einsum")
def einsum(s: Sketch) -> Call:
    equation = s.named(
        "of",
        matmul="ij,jk->ik",
        implicit="ij,jk",
        batched="bij,bkj->bik",
        ellipsis="...ij,...jk->...ik",
        transpose="bij->jbi",
        sum="ij->i",
        diagonal="ii->i",
        trace="ii->",
        dot="i,i->",
        outer="i,j->ij",
        three="ij,jk,kb->ib",
        scalar=",ij->ij",
        elementwise="ij,ij->ij",
        implicit_transpose="ji",
        implicit_ellipsis="...ij,jk",
        total="ij->",
    )
    sizes = dict(zip("ijkb", s.sizes(4)))
    terms, arrow, result = equation.replace("...", "b").partition("->")
    inputs = []
    for index, term in enumerate(terms.split(",")):
        inputs.append(s.data(f"x{index}", [sizes[letter] for letter in term]))
    wanted = call(*inputs, equation=equation)
    if arrow:
        return wanted._replace(ranks=(len(result),))
    return wanted


@recipe("Det")
def determinant(s: Sketch) -> Call:
    shape = s.named("of", matrix=(3, 3), batch=(2, 3, 3), one=(1, 1))
    return call(s.fed("x", (s.values("x", shape, -1, 1) + 3 * np.eye(shape[-1])).astype(s.dtype)))


def _channels(s: Sketch, least: int = 3) -> str:
    """Adds an input with four channels, and a rank of at least `least`."""
    rests = {"two": (3, 5), "one": (5,), "three": (2, 3, 2), "none": ()}
    options = {name: rest for name, rest in rests.items() if len(rest) + 2 >= least}
    return s.data("x", (2, 4, *s.named("spatial_axes", **options)), -0.5, 0.7)


@recipe("BatchNormalization")
def batch_norm(s: Sketch) -> Call:
    x = _channels(s, 2)
    training = s.pick("training_mode", None, 1)
    weights = [s.weights(name, [4]) for name in ("scale", "bias", "mean")]
    variance = s.weights("variance", [4], low=0.05)
    s.operands[variance].is_named = False
    # In mixed precision, the operands that are not listed stay in float32.
    for name in s.named("halves", none=[], data=[x], not_statistics=[x, "scale", "bias"]):
        require(s.dtype == "float32" and "bfloat16" not in s.choices.taken)
        s.needs(15)
        s.operands[name].value = s.operands[name].value.astype(np.float16)
    s.cross("training_mode_1")
    wanted = call(x, *weights, variance, training_mode=training)
    return wanted._replace(outputs=3 if training else 1)


@recipe("InstanceNormalization")
def instance_norm(s: Sketch) -> Call:
    return call(_channels(s), s.weights("scale", [4]), s.weights("bias", [4]))


@recipe("GroupNormalization")
def group_norm(s: Sketch) -> Call:
    s.needs(21)  # Its first version was withdrawn.
    x = _channels(s)
    groups = s.pick("num_groups", 2, 1, 4)
    weights = s.weights("scale", [4]), s.weights("bias", [4])
    wanted = call(x, *weights, num_groups=groups, stash_type=s.pick("stash_type", None, 11))
    return wanted._replace(ranks=(s.operands[x].value.ndim,))


@recipe("LayerNormalization RMSNormalization")
def layer_norm(s: Sketch) -> Call:
    shape = s.shape(least=1)
    axis = s.pick("axis", None, 0, 1, -2)
    first_axis = -1 if axis is None else axis
    require(-len(shape) <= first_axis < len(shape))
    require(all(shape) or axis != 0)
    normalized_shape = shape[first_axis:]
    if len(normalized_shape) > 1 and s.flag("broadcast_scale"):
        normalized_shape = shape[-1:]
    s.cross("no_B")
    operands = [s.data("x", shape, -0.5, 0.7), s.weights("scale", normalized_shape)]
    if s.template == "LayerNormalization":
        operands.append(s.weights("bias", normalized_shape))
    return call(*operands, axis=axis, stash_type=s.pick("stash_type", None, 1))


@recipe("LpNormalization")
def lp_norm(s: Sketch) -> Call:
    return call(s.data("x", s.shape(least=1)), p=s.pick("p", None, 1), axis=s.pick("axis", None, 0))


@recipe("MeanVarianceNormalization")
def mean_variance(s: Sketch) -> Call:
    return call(s.data("x", (2, 3, 4, 5)), axes=s.pick("axes", [0, 2, 3], [2, 3], [1, 2, 3], None))


@recipe("LRN")
def local_response(s: Sketch) -> Call:
    limit = s.pick("reach", 3, 90)  # With the default alpha, small values hardly change.
    return call(s.data("x", (2, 6, 3, 4), -limit, limit), size=s.pick("size", 3, 1, 5))


@recipe("RNN GRU LSTM")
def recurrent(s: Sketch) -> Call:
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[s.template]
    direction = s.pick("direction", None, "reverse", "bidirectional")
    layout = s.pick("layout", None, 1)
    s.together("opset1", "all_outputs")  # The first GRU could not leave out its last state.
    ways = 2 if direction == "bidirectional" else 1
    steps, batch, width, hidden = 3, 2, 4, 5
    state = (batch, ways, hidden) if layout else (ways, batch, hidden)
    operands = [
        s.data("x", (batch, steps, width) if layout else (steps, batch, width)),
        s.weights("w", (ways, gates * hidden, width), width),
        s.weights("r", (ways, gates * hidden, hidden), hidden),
        s.weights("b", (ways, 2 * gates * hidden), 4),
        np.array(s.named("lengths", full=[3, 3], uneven=[3, 1]), np.int32),
        s.data("h", state, -1, 1),
    ]
    if s.template == "LSTM":
        operands += [s.data("c", state, -1, 1), s.weights("p", (ways, 3 * hidden), 4)]
    count = ways * max(gates - 1, 1) if s.flag("activations") else 0
    return call(
        *operands,
        hidden_size=hidden,
        direction=direction,
        layout=layout,
        clip=s.pick("clip", None, 0.7),
        activations=["HardSigmoid"] * count or None,
        activation_alpha=[0.3] * count or None,
        activation_beta=[0.4] * count or None,
    )


@recipe("Attention")
def attention(s: Sketch) -> Call:
    heads = s.named("heads", all=4, grouped=2, one=1)
    is_flat = s.flag("rank3")
    has_past = s.flag("past")
    steps = s.pick("steps", 3, 1)

    def tensor(name: str, count: int, length: int) -> str:
        shape = (2, length, count * 8) if is_flat else (2, count, length, 8)
        return s.data(name, shape, -1, 1)

    operands: list[object] = [tensor("q", 4, steps), tensor("k", heads, 3), tensor("v", heads, 3)]
    seen = (steps, 5 if has_past else 3)
    visible = np.tril(np.ones(seen, bool), 1)
    mask = s.named("mask", added=s.values("mask", seen), bool=visible)
    operands.append(s.fed("mask", mask))
    if has_past:
        operands.append(s.data("past_k", (2, heads, 2, 8)))
        operands.append(s.data("past_v", (2, heads, 2, 8)))
    wanted = call(
        *operands,
        nonpad_kv_seqlen=[3, 2] if not has_past and s.flag("nonpad_kv_seqlen") else None,
        q_num_heads=4 if is_flat else None,
        kv_num_heads=heads if is_flat else None,
        scale=s.pick("scale", None, 0.7),
        softmax_precision=s.pick("softmax_precision", None, 1),
        left_window_size=s.pick("left_window_size", None, 1),
        right_window_size=s.pick("right_window_size", None, 1),
        qk_matmul_output_mode=s.pick("qk_matmul_output_mode", None, 1, 2, 3) if has_past else None,
    )
    kept = ("past_key", "past_value", "nonpad_kv_seqlen")
    return wanted._replace(outputs=4 if has_past else 1, kept=kept)


@recipe("RotaryEmbedding")
def rotary(s: Sketch) -> Call:
    is_flat = s.flag("rank3")
    turned = s.pick("rotary_embedding_dim", None, 4)
    positions = None if s.flag("no_position_ids") else [[0, 1, 2], [3, 5, 4]]
    angles = (turned or 8) // 2
    table = (6, angles) if positions else (2, 3, angles)
    return call(
        s.data("x", (2, 3, 16) if is_flat else (2, 2, 3, 8)),
        s.weights("cos", table, 2),
        s.weights("sin", table, 2),
        positions,
        num_heads=2 if is_flat else None,
        rotary_embedding_dim=turned,
    )._replace(kept=("position_ids",))


@recipe("LinearAttention")
def linear_attention(s: Sketch) -> Call:
    rule = s.pick("update_rule", None, "linear", "gated", "delta")
    return call(
        *(s.data(name, (2, 3, 8), -0.7, 0.7) for name in "qkv"),
        s.data("state", (2, 2, 4, 4), -1, 1),
        s.data("decay", (2, 3, 2), -1, 0) if rule in (None, "gated") else None,
        s.data("beta", (2, 3, 2), 0.1, 0.9) if rule in (None, "delta") else None,
        q_num_heads=2,
        kv_num_heads=2,
        v_num_heads=s.pick("v_num_heads", None, 2),
        update_rule=rule,
        chunk_size=s.pick("chunk_size", None, 2),
    )._replace(kept=("decay", "beta"))


@recipe("CausalConvWithState")
def causal_conv(s: Sketch) -> Call:
    dilation = s.pick("dilation", None, 2)
    return call(
        s.data("x", (2, 4, s.pick("steps", 5, 1))),
        s.weights("w", (4, 1, 3), 3),
        s.weights("b", [4]),
        s.data("state", (2, 4, 2 * (dilation or 1))),
        dilation=dilation,
        activation=s.pick("activation", None, "silu", "swish"),
    )
