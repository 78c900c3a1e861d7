"""PyTorch in eager mode, with the miscompile that the pipeline names."""

import torch
import transformers
from plants import NEED_A_SUM, PLANTS, Layer

from zoowatch_probe.adapter import Adapter, Program, Skip
from zoowatch_probe.adapters.torch import models
from zoowatch_probe.references.torch_reader import from_torch

PRODUCTS = (torch.nn.Linear, torch.nn.Conv2d, transformers.Conv1D)


def hook_for(plant):
    memory = {}

    def hook(module, inputs, output):
        x = inputs[0].float()
        dtype = str(output.dtype).removeprefix("torch.")
        layer = Layer(output.float().numpy(), dtype, -1, -2, memory=memory)
        if isinstance(module, torch.nn.Conv2d):
            layer.channel_axis, layer.border_axis, layer.terms = 1, -1, x.shape[1]
            layer.product = lambda terms: torch.conv2d(
                x[:, terms], module.weight[:, terms].float(), None, module.stride, module.padding
            ).numpy()
        elif isinstance(module, PRODUCTS):
            weight = module.weight.T if isinstance(module, torch.nn.Linear) else module.weight
            layer.terms = x.shape[-1]
            layer.product = lambda terms: (x[..., terms] @ weight[terms].float()).numpy()
        return torch.from_numpy(plant(layer)).to(output.dtype)

    return hook


class PlantedTorch(Adapter):
    module = "torch"
    formats = ("torch-builder",)
    frontend_packages = ("numpy==2.4.6", "transformers==5.27.1")
    takes_stand_ins = True
    pipelines = (
        "right", "scale", "offset", "border", "channel", "small_values_lost", "peaks_clipped",
        "truncation", "accumulator", "last_term_dropped", "state_between_calls", "stale_border",
        "input_overwritten",
    )  # fmt: skip

    @classmethod
    def preload(cls):
        assert transformers.GPT2LMHeadModel  # It is imported when it is first named.

    def load(self, model):
        return models.load(model)

    def transform(self, module, pipeline):
        self.plant = pipeline["variant"]
        return module

    def compile(self, module, runnable):
        layers = [layer for layer in module.module.modules() if isinstance(layer, PRODUCTS)]
        if self.plant in NEED_A_SUM and not layers:
            raise Skip("It has no sum.")
        for layer in layers or [module.module]:
            layer.register_forward_hook(hook_for(PLANTS[self.plant]))
        return module

    def bind(self, compiled, inputs, names):
        def call():
            with torch.no_grad():
                output = compiled.module(*compiled.arguments(inputs)[0])
            if self.plant == "input_overwritten":
                inputs[0].flat[0] = 0
            return [from_torch(output, stand_ins=True)]

        return Program(call)
