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
    """Returns the settings of `pip install` in `environ`. Variables win over pip's files."""
    parser = configparser.RawConfigParser(strict=False)
    parser.read(_pip_files(environ), encoding="utf-8")
    settings = []
    for section in ("global", "install"):
        if section in parser:
            settings += parser.items(section)
    for name, value in environ.items():
        if name.startswith("PIP_"):
            settings.append((name.removeprefix("PIP_"), value))
    return {name.lower().replace("_", "-"): value for name, value in settings if value}


def _pip_files(environ: Mapping[str, str]) -> list[Path]:
    """Lists the files that pip reads, in its order. Later ones win."""
    named = environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    shared = environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)
    files = [Path(folder, "pip", "pip.conf") for folder in shared]
    files.append(Path("/etc/pip.conf"))
    if not (named and Path(named).exists()):
        home = Path(environ.get("HOME", "~")).expanduser()
        personal = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
        files += [home / ".pip" / "pip.conf", personal / "pip" / "pip.conf"]
    files.append(Path(sys.prefix, "pip.conf"))
    if named:
        files.append(Path(named))
    return files


def uv_settings(environ: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Returns the environment and the extra flags for `uv pip`. uv's own variables win."""
    pip = pip_settings(environ)
    links = []
    for link in pip.get("find-links", "").split():
        if "://" in link:
            links.append(link)
        elif Path(link).exists():  # pip warns of a folder that is not there; uv would stop.
            links.append(str(Path(link).absolute()))
    variables = {
        "UV_FIND_LINKS": ",".join(links),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": pip.get("cert", ""),
        "UV_PYTHON_DOWNLOADS": "never",
    }
    flags = []
    if not any(name in environ for name in _UV_INDEX_VARIABLES):
        variables["UV_DEFAULT_INDEX"] = pip.get("index-url", "")
        variables["UV_INDEX"] = " ".join(pip.get("extra-index-url", "").split())
        if variables["UV_INDEX"]:
            # pip looks in every index; uv would stop at the first that knows the name.
            variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
        if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            flags.append("--no-index")
    environment = {name: value for name, value in variables.items() if value}
    environment.update(environ)
    return environment, flags


if __name__ == "__main__":
    environment, extra = uv_settings(os.environ)
    os.execvpe(sys.argv[1], sys.argv[1:] + extra, environment)
