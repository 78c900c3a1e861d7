"""Starts the probe by its path, in an interpreter where zoowatch is not installed."""

import importlib
import importlib.util
import sys
from pathlib import Path


def main() -> None:
    here = Path(__file__).resolve().parent
    # Our module names must not shadow anyone's.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    # By path, so that the driver's probe runs even if the build has another one installed.
    spec = importlib.util.spec_from_file_location("zoowatch_probe", here / "__init__.py")
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    module, *arguments = sys.argv[1:]
    importlib.import_module(f"zoowatch_probe.{module}").main(*arguments)


if __name__ == "__main__":
    main()
