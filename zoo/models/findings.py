"""The folder in which `watch` keeps the models that its exploring has found."""

from pathlib import Path

from zoowatch.zoo.config import Config


def findings_folder(config: Config, store: Path) -> Path:
    return config.watch.findings or store.with_name(f"{store.stem}-findings")


def has_findings(folder: Path) -> bool:
    return any(folder.glob("[!.]*/*.onnx"))
