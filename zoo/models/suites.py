"""The built-in suites. Their models are generated or downloaded, never shipped."""

import re
from dataclasses import dataclass, replace

from zoowatch.zoo.models.formats import ONNX_EXPORTER, TORCH

DEFAULT_SUITE = "smoke"
# A user's suite, model or folder goes before a built-in suite of the same name. With this prefix,
# the name always means the built-in suite. It has no colon, which would start a pattern.
BUILT_IN = "builtin/"
# It stands for other suites: those that the manifests of a command's compilers list.
NIGHTLY = "nightly"
# Each part of a suite starts its generators anew, so many parts take longer than the whole.
MOST_PARTS = 8


@dataclass(frozen=True)
class Suite:
    # Each is MODULE or MODULE:FUNCTION in zoo/suites, and then perhaps @SEED and #PREFIX.
    generators: tuple[str, ...]
    tag: str | None = None  # that its models must have
    is_seeded: bool = False
    has_parts: bool = False  # Its generators take a `prefix`.

    def part(self, pattern: str) -> "Suite":
        """Return a suite that is quicker to generate, and has every model that fits `pattern`."""
        prefix = re.split(r"[*?[]", pattern)[0]
        if not (self.has_parts and prefix):
            return self
        return replace(self, generators=tuple(f"{name}#{prefix}" for name in self.generators))


_GENERATED = Suite(
    ("generated.suites:operators", "generated.suites:patterns"), is_seeded=True, has_parts=True
)
SUITES = {
    NIGHTLY: Suite(()),
    "smoke": Suite(("smoke_onnx", "smoke_tflite")),
    "decoders": Suite(("decoders",)),
    "generated": _GENERATED,
    "generated-core": replace(_GENERATED, tag="core"),
    "generated-mixed": Suite(("generated.suites:mixed",), is_seeded=True),
    "generated-torch": Suite(
        (
            "generated_torch.suite:tensor_functions",
            "generated_torch.suite:network_functions",
            "generated_torch.suite:modules",
            "generated_torch.suite:own_cases",
            "generated_torch.graphs.suite:builders",
            "generated_torch.graphs.programs",
        ),
        has_parts=True,
    ),
    "generated-stablehlo": Suite(("generated_stablehlo.suite",), has_parts=True),
    "generated-tflite": Suite(
        ("generated_tflite.suites", "generated_tflite.converted"), is_seeded=True, has_parts=True
    ),
    "generated-relax": Suite(("generated_relax.suite",), has_parts=True),
    "generated-gpu": Suite(("generated_gpu.suite",), has_parts=True),
    "modern": Suite(
        ("modern.suite:rotary_decoders", "modern.suite:other_language", "modern.suite:images"),
        is_seeded=True,
    ),
    "onnx-node": Suite(("onnx_node",)),
    "onnx-light": Suite(("onnx_light",)),
    "qnn": Suite(("qnn.suite",)),
    "relay-prelude": Suite(("relay_prelude",)),
    "frontends": Suite(("frontends",)),
    "tensorflow": Suite(("saved_models",)),
    "malformed": Suite(("dense.malformed",)),
    "conformance": Suite(("dense.conformance",)),
    "conformance-torch": Suite(("dense.conformance_torch",)),
    "hub": Suite(("hub",)),
}
# What the generators of a module need beside our own packages.
GENERATOR_REQUIRES = {
    "modern.suite": (TORCH, ONNX_EXPORTER),
    "dense.conformance_torch": (TORCH,),
    "generated_torch.suite": (TORCH, "expecttest==0.3.0"),  # PyTorch's samples import it.
    "generated_torch.graphs.programs": (TORCH,),
    "generated_relax.suite": (TORCH,),
    "generated_stablehlo.suite": ("jax==0.10.2", "absl-py==2.5.1"),
}
# Generators that import a slow framework run in the probe of this format's reference, which has it.
GENERATOR_FORMATS = {
    "smoke_tflite": "tflite",
    "generated_tflite.suites": "tflite",
    "generated_tflite.converted": "tflite",
    "qnn.suite": "tflite",
    "frontends": "tflite",
    "saved_models": "tflite",
    "dense.malformed": "tflite",
    "dense.conformance": "tflite",
    "dense.conformance_torch": "torch",
    "generated_torch.graphs.programs": "torch",
    "generated_relax.suite": "torch",
}


def built_in_suite(name: str) -> Suite | None:
    """Return the built-in suite that `name` spells, as in smoke, builtin/smoke or generated@7."""
    name = name.removeprefix(BUILT_IN)
    seeded = re.fullmatch(r"(?P<name>[^@]+)@(?P<seed>0|[1-9][0-9]{0,8})", name)
    if not seeded:
        return SUITES.get(name)
    suite = SUITES.get(seeded["name"])
    if suite is None or not suite.is_seeded:
        return None
    if seeded["seed"] == "0":
        return suite
    generators = tuple(f"{generator}@{seeded['seed']}" for generator in suite.generators)
    return replace(suite, generators=generators)
