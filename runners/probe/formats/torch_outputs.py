"""Lists what a PyTorch module returns. A reproducer holds a copy of this file."""

from typing import Any, List

from torch.utils import _pytree as pytree


def outputs_in(result: Any) -> "List[Any]":
    """List the leaves of `result` but None. A cache of transformers counts as its tensors."""
    outputs = []
    for leaf in pytree.tree_leaves(result):
        if hasattr(leaf, "get_seq_length"):
            for layer in leaf:
                # A scalar there is the size of a sliding window.
                outputs += [tensor for tensor in outputs_in(layer) if tensor.ndim]
        elif leaf is not None:
            outputs.append(leaf)
    return outputs
