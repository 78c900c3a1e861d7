"""The built-in suites. Their models are generated or downloaded, never shipped."""

from dataclasses import dataclass, field

from zoo.config import ModelSettings

DEFAULT_SUITE = "smoke"


@dataclass(frozen=True)
class Suite:
    generators: tuple[str, ...] = ()  # modules of the probe's generators package
    downloads: dict[str, ModelSettings] = field(default_factory=dict)


def _minilm(file: str, tag: str) -> ModelSettings:
    revision = "751bff37182d3f1213fa05d7196b954e230abad9"
    return ModelSettings(
        path=f"hf:Xenova/all-MiniLM-L6-v2/onnx/{file}@{revision}",
        dims={"batch_size": 1, "sequence_length": 16},
        tags=["text", tag],
    )


SUITES = {
    "smoke": Suite(generators=("smoke_onnx", "smoke_tflite")),
    "onnx-node": Suite(generators=("onnx_node",)),
    "onnx-light": Suite(generators=("onnx_light",)),
    "qnn": Suite(generators=("qnn",)),
    "relay-prelude": Suite(generators=("relay_prelude",)),
    "hub": Suite(
        downloads={
            "minilm": _minilm("model.onnx", "float"),
            "minilm_quantized": _minilm("model_quantized.onnx", "quantized"),
        }
    ),
}
