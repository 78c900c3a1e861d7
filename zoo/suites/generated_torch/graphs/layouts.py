"""Images whose values do not lie in memory in their usual order."""

from __future__ import annotations

from .crossing import Family
from .scripts import Caller, Script

# The shape of `x`, and what makes an image of 2 by 18 by 9 by 11 of it. One has a single row.
_LAYOUTS = {
    "channels_last": ((2, 18, 9, 11), "x.contiguous(memory_format=torch.channels_last)"),
    "transposed": ((2, 18, 11, 9), "x.transpose(2, 3)"),
    "batch_last": ((18, 9, 11, 2), "x.permute(3, 0, 1, 2)"),
    "strided": ((2, 18, 9, 22), "x[..., ::2]"),
    "cropped": ((2, 20, 10, 14), "x[:, 1:19, 1:, 3:]"),
    "expanded": ((2, 1, 9, 1), "x.expand(2, 18, 9, 11)"),
    "one_row": ((2, 1, 11, 18), "x.permute(0, 3, 1, 2)"),
}
# A layer, if one is needed, and the result.
_USES = {
    "mixed": ("", "image * other + other.sin()"),
    "means": ("", "image.mean((2, 3)), (image + other).sum(1)"),
    "argmax": ("", "(image + other).argmax(), (image * other).argmin(1)"),
    "softmax": ("", "(image + other).softmax(1)"),
    "cumsum": ("", "image.cumsum(-1) + other"),
    "flatten": ("", "image.flatten(1) + other.flatten(1)"),
    "cat": ("", "torch.cat([image, other, image.relu()], 1)"),
    "pad": ("", "F.pad(image, (2, 1, 0, 0), mode='reflect')"),
    "max_pool": ("", "F.max_pool2d(image + other, 3, 2, 1, return_indices=True)"),
    "avg_pool": ("", "F.avg_pool2d(image, 3, 2, 1), F.adaptive_avg_pool2d(image, (1, 4))"),
    "upsample": ("", "F.interpolate(image, scale_factor=2, mode='bilinear')"),
    "shuffle": ("", "F.pixel_shuffle(image, 3) + 1"),
    "matmul": ("", "image @ other.transpose(2, 3)"),
    "attention": ("", "F.scaled_dot_product_attention(image, other, image)"),
    "conv": ("Conv2d(18, 18, 3, padding=1)", "self.layer(image).relu() + other"),
    "depthwise": ("Conv2d(18, 18, 3, 2, 1, groups=18)", "self.layer(image).flatten(2)"),
    "deconv": ("ConvTranspose2d(18, 5, 2, 2)", "self.layer(image).tanh()"),
    "batch_norm": ("BatchNorm2d(18)", "self.layer(image) * other"),
    "group_norm": ("GroupNorm(3, 18)", "self.layer(image + other)"),
    "linear": ("Linear(11, 7)", "self.layer(image)"),
}
_IS_ARGUMENT = {"argument": True, "inside": False}


def _layout(use: tuple[str, str], layout: tuple[tuple[int, ...], str], is_argument: bool) -> Script:
    layer, result = use
    shape, image = layout
    members = [f"self.layer = torch.nn.{layer}"] if layer else []
    height = 1 if layout == _LAYOUTS["one_row"] else 9
    inputs = {"x": shape, "other": (2, 18, height, 11)}
    if not is_argument:
        return Script(inputs, ["x = x * 2", f"image = {image}", f"return {result}"], members)
    caller = Caller("image, other", [f"return self.compiled_region({image}, other)"])
    return Script(inputs, [f"return {result}"], members, caller)


FAMILIES = [Family("layout", _layout, [_USES, _LAYOUTS, _IS_ARGUMENT], 28)]
