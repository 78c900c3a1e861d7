"""The generator of the suite."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterator

from . import backends, language_kernels, modules, operators, sampling
from .calls import Call
from .writing import Form, source_of, write_values

CALLS = [*operators.CALLS, *sampling.CALLS, *modules.CALLS]
_SUITE = "relax."
_FORMS = {"": Form(), "-float16": Form("float16"), "-dynamic": Form(is_dynamic=True)}
_ON_GPU = {"gpu": True, "run": False}


def _variants() -> Iterator[tuple[str, Call, Form, dict[str, Any]]]:
    """Yields each model that is a call: its name, the call, its form and its own settings."""
    for call in CALLS:
        for ending, form in _FORMS.items():
            if call.operands or not ending:
                yield f"nn.{call.name}{ending}", call, form, {}
        if call.has_gpu_kernel:
            for ending in ("", "-dynamic"):
                yield f"nn.{call.name}{ending}-gpu", call, _FORMS[ending], _ON_GPU
    for backend in backends.PARTITIONERS:
        passes = {"passes": backends.passes_for(backend)}
        for call in backends.NETWORKS:
            for ending in ("-float16", "-dynamic"):
                yield f"{backend}.{call.name}{ending}", call, _FORMS[ending], passes


def generate(folder: Path, prefix: str = "") -> dict[str, Any]:
    settings = {}

    def write(name: str, source: str, own_settings: dict[str, Any]) -> None:
        file = f"{_SUITE}{name}.py"
        with (folder / file).open("x") as new:  # Two calls must not have one name.
            new.write(source)
        tags = ["generated", "relax"]
        if own_settings.get("gpu"):
            tags.append("gpu")
        settings[_SUITE + name] = {"builder": f"{file}:make", "tags": tags, **own_settings}

    for name, call, form, own_settings in _variants():
        if (_SUITE + name).startswith(prefix):
            values = write_values(folder, call, form) if own_settings.get("run", True) else {}
            write(name, source_of(call, form), {**own_settings, **values})
    for name, source, own_settings in language_kernels.builders():
        if (_SUITE + name).startswith(prefix):
            write(name, source, own_settings)
    return settings
