"""Hands pip's index settings to uv, which ignores them. Users behind a mirror expect them to hold.

The Makefile runs this before anything is installed, so it needs the standard library alone.
"""

import configparser
import os
import sys
from collections.abc import Mapping
from pathlib import Path

_UV_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL")


def pip_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """As `pip install` would see them: later files win, and variables win over files."""
    home = Path(environ.get("HOME", "~")).expanduser()
    shared = environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)
    files = [Path(folder, "pip", "pip.conf") for folder in shared] + [Path("/etc/pip.conf")]
    named = environ.get("PIP_CONFIG_FILE")
    if not (named and Path(named).exists()):
        personal = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
        files += [home / ".pip" / "pip.conf", personal / "pip" / "pip.conf"]
    files += [Path(sys.prefix, "pip.conf"), *([Path(named)] if named else [])]

    parser = configparser.RawConfigParser(strict=False)
    parser.read([] if named == os.devnull else files, encoding="utf-8")
    found = [
        item for name in ("global", "install") if name in parser for item in parser.items(name)
    ]
    found += [(name[4:], value) for name, value in environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in found if value}


def uv_settings(environ: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The environment and the extra flags for a `uv pip` command. uv's own variables win."""
    pip = pip_settings(environ)
    # pip warns of a folder that is not there; uv would stop.
    links = [
        each for each in pip.get("find-links", "").split() if "://" in each or Path(each).exists()
    ]
    ours = {
        "UV_FIND_LINKS": ",".join(
            each if "://" in each else str(Path(each).absolute()) for each in links
        ),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": pip.get("cert", ""),
        "UV_PYTHON_DOWNLOADS": "never",
    }
    flags = []
    if not any(name in environ for name in _UV_INDEX_VARIABLES):
        ours["UV_DEFAULT_INDEX"] = pip.get("index-url", "")
        ours["UV_INDEX"] = " ".join(pip.get("extra-index-url", "").split())
        # pip looks in every index; uv would stop at the first that knows the name.
        ours["UV_INDEX_STRATEGY"] = "unsafe-best-match" if ours["UV_INDEX"] else ""
        flags = (
            ["--no-index"] if pip.get("no-index", "").lower() in ("1", "true", "yes", "on") else []
        )
    return {name: value for name, value in ours.items() if value} | dict(environ), flags


if __name__ == "__main__":
    environment, extra = uv_settings(os.environ)
    os.execvpe(sys.argv[1], sys.argv[1:] + extra, environment)
