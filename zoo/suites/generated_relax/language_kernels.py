"""The kernels for language models that the `nn` frontend ships as TVMScript.

They have no expected outputs. Rotations are compared between builds, and caches only compiled.
"""

from __future__ import annotations

from typing import Any, Iterator

_LENGTH = {"original_max_position_embeddings": 8}
_BANDS = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, **_LENGTH}
_SCALINGS: dict[str, dict[str, Any]] = {
    "unscaled": {},
    "gptj": {"rope_type": "gptj"},
    "llama3": {"rope_type": "llama3", **_BANDS},
    "llama4": {"rope_type": "llama4", **_BANDS},
    "longrope": {"rope_type": "longrope", "max_position_embeddings": 32, **_LENGTH},
    "yarn": {
        "rope_type": "yarn",
        "factor": 4.0,
        "beta_fast": 32,
        "beta_slow": 1,
        "inv_theta_log_scale": 0.0543,
        **_LENGTH,
    },
}

_ROTATION = """\
from tvm.relax.frontend.nn.llm import position_embedding


def make():
    return position_embedding.{function}(
        theta=10000.0,
        scale=1.0,
        head_dim=16,
        num_q_heads=4,
        num_kv_heads=2,
        dtype="float32",
        rope_scaling={scaling},
        rotary_dim=8,
    )
"""

_CACHE = """\
import tvm
from tvm import relax
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn.llm import kv_cache


class Model(nn.Module):
    def main(self, sequences, tokens, chunk, window):
        return kv_cache.TIRPagedKVCache(
            attn_kind="{kind}",
            max_batch_size=sequences,
            max_total_seq_len=tokens,
            prefill_chunk_size=chunk,
            page_size=16,
            support_sliding_window=window,
            layer_partition=relax.ShapeExpr([0, 2]),
            num_hidden_layers=2,
            num_attention_heads=32,
            num_key_value_heads={key_heads},
            qk_head_dim={key_depth},
            v_head_dim={value_depth},
            mla_original_qk_head_dim=192,
            mla_original_v_head_dim=128,
            rope_mode=kv_cache.RopeMode.NONE,
            rope_scale=1,
            rope_theta=10000,
            rope_scaling={{}},
            rope_ext_factors=relax.op.null_value(),
            rotary_dim=64,
            enable_disaggregation=False,
            dtype="float16",
            target=tvm.target.Target.current(),
        )


def make():
    sizes = dict.fromkeys(["sequences", "tokens", "chunk", "window"], int)
    return Model().export_tvm({{"main": sizes}})[0]
"""


def builders() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yields each kernel's name, the source of its builder, and its settings."""
    for family in ("llama", "llama4"):
        function = f"{family}_rope_with_position_map"
        for label, scaling in _SCALINGS.items():
            yield (
                f"llm.{function}-{label}",
                _ROTATION.format(function=function, scaling=scaling),
                {},
            )
    grouped = _CACHE.format(kind="mha", key_heads=8, key_depth=128, value_depth=128)
    latent = _CACHE.format(kind="mla", key_heads=1, key_depth=576, value_depth=512)
    yield "llm.paged_cache", grouped, {"run": False}
    yield "llm.paged_cache-gpu", grouped, {"run": False, "gpu": True}
    yield "llm.paged_cache-latent-gpu", latent, {"run": False, "gpu": True}
