"""The built-in suites. Their models are generated or downloaded, never shipped."""

import re
from dataclasses import dataclass, replace

from zoowatch.zoo.models.formats import TORCH

DEFAULT_SUITE = "smoke"


@dataclass(frozen=True)
class Suite:
    # Each is MODULE or MODULE:FUNCTION in zoo/suites, and then perhaps @SEED.
    generators: tuple[str, ...]
    tag: str | None = None  # that its models must have
    is_seeded: bool = False
    # Whether a user's suite, model or folder of that name goes first: it may be older than ours.
    gives_way: bool = False


_GENERATED = Suite(
    ("generated.suites:operators", "generated.suites:patterns"), is_seeded=True, gives_way=True
)
SUITES = {
    "smoke": Suite(("smoke_onnx", "smoke_tflite")),
    "decoders": Suite(("decoders",), gives_way=True),
    "generated": _GENERATED,
    "generated-core": replace(_GENERATED, tag="core"),
    "generated-mixed": replace(_GENERATED, generators=("generated.suites:mixed",)),
    "modern": Suite(
        tuple(f"modern.suite:{part}" for part in ("rotary_decoders", "other_language", "images")),
        is_seeded=True,
        gives_way=True,
    ),
    "onnx-node": Suite(("onnx_node",)),
    "onnx-light": Suite(("onnx_light",)),
    "qnn": Suite(("qnn",)),
    "relay-prelude": Suite(("relay_prelude",)),
    "frontends": Suite(("frontends",)),
    "tensorflow": Suite(("saved_models",)),
    "malformed": Suite(("malformed",)),
    "conformance": Suite(("conformance",)),
    "conformance-torch": Suite(("conformance_torch",)),
    "hub": Suite(("hub",)),
}
# What the generators of a module need beside our own packages.
GENERATOR_REQUIRES = {"modern.suite": (TORCH, "onnxscript==0.7.2"), "conformance_torch": (TORCH,)}


def built_in_suite(name: str) -> Suite | None:
    """A seeded one may be named as in generated@7."""
    match = re.fullmatch(r"([^@]+)@(0|[1-9][0-9]{0,8})", name)
    suite = SUITES.get(match[1] if match else name)
    if not (suite and match):
        return suite
    seed = f"@{match[2]}" if int(match[2]) else ""
    generators = tuple(each + seed for each in suite.generators)
    return replace(suite, generators=generators) if suite.is_seeded else None
