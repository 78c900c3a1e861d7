"""PyTorch builders, from one operator to a real language model. Each has three dtypes."""

from functools import partial

import torch
import transformers
from checkpoint import FOLDER
from torch import nn

PROMPT = (
    "The compiler turned the model into machine code overnight, and in the morning its "
    "maintainers wanted to know whether the answers had changed"
)


def linear():
    return nn.Linear(1024, 64), torch.randn(16, 1024)


def conv():
    return nn.Conv2d(128, 16, 3, padding=1), torch.randn(1, 128, 12, 12)


def softmax():
    return nn.Softmax(-1), torch.randn(16, 100)


def cnn():
    layers = []
    for channels, filters in [(3, 32), (32, 64), (64, 128), (128, 16)]:
        layer = nn.Conv2d(channels, filters, 3, padding=1)
        nn.init.kaiming_normal_(layer.weight)
        layers += [layer, nn.ReLU()]
    return nn.Sequential(*layers[:-1]), torch.randn(1, 3, 16, 16)


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens, use_cache=False).logits


def distilgpt2():
    tokenizer = transformers.AutoTokenizer.from_pretrained(FOLDER)
    model = transformers.GPT2LMHeadModel.from_pretrained(FOLDER)
    return Logits(model), tokenizer(PROMPT, return_tensors="pt").input_ids[:, :24]


def in_dtype(build, dtype):
    module, example = build()
    if example.is_floating_point():
        example = example.to(dtype)
    return module.to(dtype), (example,)


for build in (linear, conv, softmax, cnn, distilgpt2):
    for name in ("float32", "float16", "bfloat16"):
        globals()[f"{build.__name__}_{name}"] = partial(in_dtype, build, getattr(torch, name))
