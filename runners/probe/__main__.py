"""Starts the probe by path, in an interpreter where zoowatch is not installed."""

import importlib
import importlib.util
import sys
from pathlib import Path

PACKAGE = "zoowatch_probe"


def main() -> None:
    here = Path(__file__).resolve().parent
    # Our module names must not shadow anyone's.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location(PACKAGE, here / "__init__.py")
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{PACKAGE}.{sys.argv[1]}").main(*sys.argv[2:])


if __name__ == "__main__":
    main()
