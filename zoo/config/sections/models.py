"""The sections that declare the zoo: [models.NAME] and [suites.NAME]."""

import re
from typing import Annotated, Literal

import pydantic
from pydantic import AfterValidator, Field

from zoowatch.zoo.config import values
from zoowatch.zoo.config.sections.base import Section
from zoowatch.zoo.config.values import ConfigPath, Memory, Resources, Seconds, Size, Tolerance


class ModelSettings(Section):
    """A model of your own. Without `path` or `builder`, it tunes the model of that name.

    See docs/reference/models.md.
    """

    path: str | None = None
    """A file, a folder or an `hf:` address."""
    builder: str | None = None
    """A function that makes the model, as `"nets.py:make"`. Use it instead of `path`."""
    checkpoint: str | None = None
    """A folder that zoowatch passes to the builder. For `"hf:ORG/REPO@REVISION"`, the folder holds
    that repository's configs, weights and tokenizer."""
    dtype: Literal["float32", "float16", "bfloat16"] | None = None
    """The dtype in which a model of transformers or timm runs. Default: `float32`."""
    requires: list[Annotated[str, AfterValidator(values.requirement)]] = []
    """Packages that are needed to read the model, as `["timm==1.0.20"]`."""
    trust: bool = False
    """Whether a downloaded or pretrained model may run code of its own."""
    passes: list[str] = []
    """Passes that run before those of any pipeline, as `["relay.transform.ToANormalForm"]`."""
    shapes: dict[str, list[Size]] = {}
    """The whole shape of each input, as `{ input_ids = [1, 128] }`."""
    dims: Annotated[dict[str, Size | list[Size]], AfterValidator(values.equally_long)] = {}
    """The size of each named dynamic dimension, as `{ sequence = 128 }`. With lists of equal
    length, as `{ sequence = [1, 128] }`, zoowatch compiles the model once and runs it at each size.
    """
    signature: str | None = None
    """Which signature of a TFLite file to test. Default: `serving_default`, or else the first. A
    passing job says if the file has others. For a declared file of IR or a TVM builder: the one
    function to test."""
    fails_if_it_prints: Annotated[str, AfterValidator(values.regular_expression)] | None = None
    """For a script: a regular expression. The script fails if its output matches."""
    dynamic: bool = False
    """Whether to compile with symbolic dimensions. Otherwise the compiler is told their sizes."""
    decompose: bool = True
    """Whether TVM may decompose an exported PyTorch program before it converts the operators."""
    reload: bool = False
    """Whether to save the compiled model, and run what is loaded from that file. ONNX Runtime
    can, and so can TVM's Relax, except on a board. Others run the job as usual."""
    keep_weights: bool = False
    """Whether TVM's ONNX or PyTorch frontend keeps the weights as parameters. They are then bound
    after the import."""
    gpu: bool = False
    """Whether the model is meant for a GPU. Unless you name a target, it is then also compiled for
    the compiler's GPU targets. With `run = false`, those are its only targets."""
    batch: bool = False
    """Whether torch.compile's C++ for this small model may be compiled together with that of
    others. Such a job has no compile time, and runs again alone unless it passes."""
    inputs: dict[str, ConfigPath] = {}
    """A file for each input, as `{ image = "cat.npy" }`. A `.npy` file may hold strings. ONNX
    models also take `.pb` files."""
    outputs: list[ConfigPath] = []
    """Files with the expected outputs, in order, as `["logits.npy"]`. They replace the reference's
    outputs."""
    cross_check: bool = False
    """Whether a second reference must confirm the reference's outputs, or else no value is
    compared. For small ONNX and TFLite models. See docs/concepts/numbers.md."""
    ranges: dict[str, Annotated[tuple[float, float], AfterValidator(values.ordered)]] = {}
    """The bounds, both included, of each input's made-up values, as `{ image = [0, 255] }`."""
    seed: Size = 0
    """The seed of the made-up input values."""
    run: bool = True
    """Whether to run the model. With `false`, zoowatch only compiles it."""
    rtol: Tolerance | None = None
    """The relative tolerance for outputs. By default, rounding must explain each error."""
    atol: Tolerance | None = None
    """The absolute tolerance for outputs. By default, rounding must explain each error."""
    data: ConfigPath | None = None
    """A folder of real inputs, with one data set for each run. See docs/reference/models.md."""
    metric: Annotated[str, AfterValidator(values.metric)] | None = None
    """How to score the outputs: `top1`, `cosine`, `sqnr`, or your own `"FILE.py:FUNCTION"`."""
    threshold: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """The lowest score of `metric` that passes."""
    tags: list[str] = []
    """Labels for `--tag`, and for the `tags` column in SQL."""
    network: str | None = None
    """A name shared by models that are one network in several formats. zoowatch can then say when
    only one frontend breaks."""
    timeout: Seconds | None = None
    """How long this model's jobs may take."""
    memory: Memory | None = None
    """How much memory this model's jobs may use."""
    resources: Resources = {}
    """What Ray reserves for each of this model's jobs, as `{ CPU = 4, memory = "40GiB" }`."""

    @property
    def declares(self) -> bool:
        """Whether the entry declares a model. Otherwise it tunes whichever model has its name."""
        return bool(self.path or self.builder)

    @pydantic.model_validator(mode="after")
    def _one_source(self) -> "ModelSettings":
        if self.path and self.builder:
            raise ValueError("give `path` or `builder`, not both")
        if self.passes and not self.declares:
            raise ValueError("`passes` needs a `path` or a `builder`; or use a pipeline")
        if self.checkpoint and not self.builder:
            raise ValueError("`checkpoint` is what a `builder` is called with, so give one")
        if self.builder and not re.fullmatch(r".+\.py:\w+", self.builder, re.IGNORECASE):
            raise ValueError('write `builder` as "FILE.py:FUNCTION"')
        return self

    @pydantic.model_validator(mode="after")
    def _judged_one_way(self) -> "ModelSettings":
        if (self.metric is None) != (self.threshold is None):
            raise ValueError("give both `metric` and `threshold`, the lowest score that passes")
        if self.metric in ("top1", "cosine") and not 0 < (self.threshold or 0) <= 1:
            raise ValueError(
                f"the `threshold` for {self.metric} lies above 0, up to 1, as 0.99 does"
            )
        if self.data and self.outputs:
            raise ValueError(
                "`outputs` belong to one set of `inputs`, so leave them out with `data`"
            )
        return self

    def overlaid_with(self, other: "ModelSettings | None") -> "ModelSettings":
        """Return these settings with the keys that `other` sets. The tags of both are kept."""
        if other is None:
            return self
        changes = {key: getattr(other, key) for key in other.model_fields_set}
        return self.model_copy(update=changes | {"tags": sorted({*self.tags, *other.tags})})


class SuiteSettings(Section):
    """A name for a set of models. It goes before a built-in suite of the same name."""

    models: list[str] = Field(min_length=1)
    """Any MODEL that `run` takes, other suites too. `builtin/NAME` is always a built-in suite."""
