"""What is tested: the functions and modules in PyTorch's own sample database, and a few more."""

from __future__ import annotations

import itertools
import random
import re
import zlib
from typing import Any, Callable, Iterator

import numpy as np
import torch

from .calls import Call
from .choosing import Subject

Wanted = Callable[[str], bool]  # says by its name whether a subject is asked for

# These need a GPU, are gradients, or are tested elsewhere. PyTorch cannot load a saved `uniform`.
_LEFT_OUT = re.compile(
    r"jiterator.*|torch\..*|.*backward.*|.*\.(grad|grad_oriented|without_cudnn|triton_optimized)"
    r"|.*\.(chunked.*|decomposed|subgradients_at_zero|partial_views)|[TH]|nn\.Lazy.*|_?unsafe.*"
    r"|polygamma\.polygamma_n_[^1]|mvlgamma\.mvlgamma_p_[^3]|(masked|fft)\..*"
    r"|nn\.(RNN|GRU|LSTM)|uniform"
)
# Few networks have these, and few compilers. Each gets one call.
_RARE = re.compile(
    r"(special|signal|sparse)\..*|linalg\.(?!vector_norm).*|_(?!_|upsample).*|native_.*"
    r"|.*(_copy|unpool.*|fractional.*|dropout[23]d|alpha_dropout.*|tensor_overload|unbiased)"
    r"|(?!.*\.(nll|mse)_loss).*loss.*|.*(binary|linear)_cross_entropy.*|.*kl_div|nn\.(?!Cross).*Loss"
    r"|hist.*|.*quantile|unique.*|cholesky.*|lu_.*|ormqr|triangular_solve|pinverse|matrix_exp"
    r"|logdet|cov|corrcoef|gradient|.*trap(z|ezoid)|[cp]?dist|.*pdist|renorm|kron|combinations"
    r"|cartesian_prod|block_diag|bincount|unravel_index|tri[lu]_indices|nonzero_static|index_reduce.*"
    r"|.*gamma.*|i0|nextafter|ldexp|frexp|gcd|lcm|heaviside|sinc|erfinv|angle|sgn|real|isreal|m?H"
    r"|conj.*|resolve_.*|positive|deg2rad|rad2deg|vdot|addr|addbmm|mode|kthvalue|logaddexp2|logspace"
    r"|nanmedian|cummin|logcumsumexp|[hvd]split|(d|column_)stack|atleast_.*|flip(lr|ud)|diagflat"
    r"|as_strided_scatter|diagonal_scatter|.*(embedding_bag|multi_head_attention_forward|bilinear)"
    r"|.*\.with_dtype|.*\.upsample_nearest|.*(softmin|rrelu|channel_shuffle|pairwise_distance)"
    r"|scatter_reduce\.(prod|mean|amin)|std_mean|msort|ravel|sum_to_size|float_power|put|trace"
    r"|__r(add|mul|and|or|xor|sub|matmul)__|true_divide|[hv]stack|argwhere|mT|nan(mean|sum)|stft"
    r"|rot90|diag(_embed)?|inner|addmv|count_nonzero|grid_sampler_.d|.*replicate_negative|xlogy"
    r"|norm\.\w+|bfloat16|byte|char|short|is(pos|neg)inf|double|long|float"
    r"|nn\.(Transformer(Encoder|DecoderLayer)?|(Batch|Instance)Norm[13]d|Conv(Transpose)?[13]d)"
)
# Their names end like those of rare ones.
_COMMON = ("index_copy", "nn.functional.interpolate.bilinear")
_MOST_SAMPLES = 150  # that are tried, of one subject
_MOST_RARE_SAMPLES = 12


def seed_for(name: str) -> None:
    """Seeds all that the database draws from, so that a subject's samples depend on it alone."""
    seed = zlib.crc32(name.encode())
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def _is_common(name: str) -> bool:
    return name in _COMMON or not _RARE.fullmatch(name)


def _spread(samples: Iterator[Any], name: str) -> list[tuple[int, Any]]:
    """Returns some of the `samples` of the subject `name`, each with its number."""
    if not _is_common(name):
        return list(enumerate(itertools.islice(samples, _MOST_RARE_SAMPLES)))
    numbered = list(enumerate(samples))
    if len(numbered) <= _MOST_SAMPLES:
        return numbered
    return [numbered[i] for i in sorted(random.sample(range(len(numbered)), _MOST_SAMPLES))]


def functions(is_wanted: Wanted) -> Iterator[Subject]:
    from torch.testing._internal.common_methods_invocations import op_db  # It takes seconds.

    for entry in op_db:
        name = entry.full_name
        supported = entry.supported_dtypes("cpu")
        dtypes = [dtype for dtype in (torch.float32, torch.int64) if dtype in supported]
        if _LEFT_OUT.fullmatch(name) or not dtypes or not is_wanted(name):
            continue
        seed_for(name)
        calls = []
        samples = entry.sample_inputs_func(entry, "cpu", dtypes[0], requires_grad=False)
        for number, sample in _spread(samples, name):
            args = (sample.input, *sample.args)
            calls.append(Call(f"sample{number}", entry.op, args, sample.kwargs))
        synonyms = [(alias.name, alias.op) for alias in entry.aliases]
        if entry.operator_variant:
            synonyms.insert(0, ("operator", entry.operator_variant))
        yield Subject(name, calls, _is_common(name), synonyms)


def modules(is_wanted: Wanted) -> Iterator[Subject]:
    from torch.testing._internal.common_modules import module_db

    for entry in module_db:
        name = entry.name
        if _LEFT_OUT.fullmatch(name) or not is_wanted(name):
            continue
        seed_for(name)
        calls = []
        samples = entry.module_inputs_func(
            entry, device="cpu", dtype=torch.float32, requires_grad=False, training=False
        )
        for number, sample in _spread(iter(samples), name):
            made_with, called_with = sample.constructor_input, sample.forward_input
            module = entry.module_cls(*made_with.args, **made_with.kwargs).eval()
            _draw_constant_weights(module)
            calls.append(Call(f"sample{number}", module, called_with.args, called_with.kwargs))
        # A module without weights only calls a function, which has its own entry.
        has_weights = any(call.function.state_dict() for call in calls)  # type: ignore[attr-defined]
        yield Subject(name, calls, is_common=has_weights and _is_common(name))


def _draw_constant_weights(module: Any) -> None:
    """Replaces the zeros and ones that a module starts with, as they would hide wrong uses."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point() and tensor.unique().numel() == 1:
            tensor.uniform_(0.5, 1.5)


def unlisted_functions(is_wanted: Wanted) -> Iterator[Subject]:
    """Yields common functions for which the database has no entry."""
    functional = torch.nn.functional
    # For each function: the shapes of its tensors, and its further arguments.
    unlisted: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]], list[Any]]] = {
        "nn.functional.affine_grid": (functional.affine_grid, [(2, 2, 3)], [[2, 1, 4, 5], True]),
        "type_as": (torch.Tensor.type_as, [(3, 4), (4,)], []),
        "mT.contiguous": (lambda tensor: tensor.mT.contiguous(), [(3, 4)], []),
        "detach": (torch.detach, [(3, 4)], []),
        "copy": (torch.ops.aten.copy.default, [(3, 4), (4,)], []),
        "hamming_window": (torch.hamming_window, [], [7, True, 0.5, 0.25]),
        "hann_window": (torch.hann_window, [], [7, True]),
    }
    for name, (function, shapes, others) in unlisted.items():
        if is_wanted(name):
            seed_for(name)
            args = [*map(uniform, shapes), *others]
            yield Subject(name, [Call("sample0", function, args)])


def uniform(shape: tuple[int, ...]) -> Any:
    return torch.empty(shape).uniform_(-4, 4)
