"""Runs uv: to find interpreters, to pin packages, and to install them."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import IO, Protocol

from zoowatch.runners.builds.packages.bytecode import link_known_bytecode
from zoowatch.runners.builds.packages.index import uv_settings
from zoowatch.runners.host.processes import Finished, run_tied, run_tied_into
from zoowatch.zoo.support.cache import READY, Lease, cache_folder, make_once
from zoowatch.zoo.support.errors import Untestable, UserError
from zoowatch.zoo.support.hashing import digest


class NoSolution(Untestable):
    """The index answered, and has nothing that fits."""


class Wheel(Protocol):
    @property
    def edition(self) -> str: ...

    def built(self, python: str) -> Lease:
        """Builds the wheel for `python`, if need be, and returns a lease on its folder."""


def uv(*arguments: str | Path, variables: Mapping[str, str] = os.environ) -> Finished:
    command, environment = _invocation(arguments, variables)
    # Away from the user's project, whose own uv settings are not meant for our environments.
    return run_tied(command, cwd=cache_folder(), env=environment)


def uv_into(log: IO[bytes], variables: Mapping[str, str], *arguments: str | Path) -> int:
    """Runs uv with only these `variables`, for a build whose `log` can be read as it grows."""
    command, environment = _invocation(arguments, variables)
    return run_tied_into(command, log, log, cwd=cache_folder(), env=environment)


def _invocation(
    arguments: Sequence[str | Path], variables: Mapping[str, str]
) -> tuple[list[str | Path], dict[str, str]]:
    environment, flags = uv_settings(variables)
    if arguments[0] not in ("pip", "build"):
        flags = []
    return [_executable(), *arguments, *flags, "--color=never", "--no-progress"], environment


def _executable() -> str:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        # A cluster's nodes get zoowatch's code, but not its packages.
        if on_path := shutil.which("uv"):
            return on_path
        raise Untestable("uv is not installed on this machine. Install it, on the PATH.") from None


def find_python(request: str | None) -> str:
    """Returns the interpreter that `request` names, by path or version. None names this one."""
    if request is None:
        return sys.executable
    if "/" in request:
        if not (Path(request).is_file() and os.access(request, os.X_OK)):
            raise UserError(f"`python` names {request}, which is not an interpreter.")
        return request
    if f"{sys.version.split()[0]}.".startswith(f"{request}."):
        return sys.executable
    # pyenv's shims answer only for the selected version, so look behind them.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    for folder in sorted(pyenv.glob("*"), reverse=True):
        if f"{folder.name}.".startswith(f"{request}.") and (folder / "bin/python").exists():
            return str(folder / "bin/python")
    done = uv("python", "find", "--no-project", "--system", request)
    if done.code:
        raise UserError(
            f"No Python {request} was found. Install one (`uv python install {request}`), "
            "or set `python` to an interpreter's path."
        )
    return done.output.strip()


def resolve(
    requirements: Sequence[str],
    python: str,
    *,
    as_of: datetime | None = None,
    undated: Sequence[str] = (),
    preferring: Sequence[str] = (),
    without: str | None = None,
    variables: Mapping[str, str] = os.environ,
) -> list[str]:
    """Pins `requirements` and all that they need, `as_of` a date, and `preferring` those pins.

    The date does not hold for the packages in `undated`.
    The package `without` is left out, with all that only it needs.
    """
    flags = ["--no-header", "--no-annotate"]
    if as_of:
        flags += ["--exclude-newer", as_of.isoformat()]
        flags += [f"--exclude-newer-package={name}=false" for name in undated]
    earlier = "\n".join(preferring)
    with tempfile.NamedTemporaryFile("w") as excluded:
        if without:
            print(without, file=excluded, flush=True)
            flags += ["--excludes", excluded.name]
        pins, _ = compiled(requirements, python, "pins.txt", flags, earlier, variables)
    return pins.splitlines()


def compiled(
    requirements: Sequence[str],
    python: str,
    name: str,
    flags: list[str],
    earlier: str = "",
    variables: Mapping[str, str] = os.environ,
) -> tuple[str, str]:
    """Returns what `uv pip compile` writes to the file `name`, and its log.

    The name sets the format.
    """
    with tempfile.TemporaryDirectory() as folder:
        wanted, output = Path(folder, "wanted.in"), Path(folder, name)
        wanted.write_text("\n".join(requirements))
        if earlier:  # uv keeps the versions in its output file wherever it can.
            output.write_text(earlier)
        command = ["pip", "compile", "--python", python, str(wanted), "-o", str(output), *flags]
        done = uv(*command, variables=variables)
        if not done.code:
            return output.read_text(), done.log
    message = f"Could not resolve {', '.join(requirements[:3])}."
    # An index that refuses us also gives "no solution", with a hint that says so.
    refused = re.search(r"could not be queried|\b40[13] ", done.log)
    if "No solution found" in done.log and not refused:
        raise NoSolution(message, done.log)
    raise Untestable(message, done.log)


def environment_folder(pins: Sequence[str], python: str, wheels: Sequence[Wheel] = ()) -> Path:
    contents = list(pins) + [wheel.edition for wheel in wheels]
    return cache_folder("environments") / digest(sorted(contents), str(Path(python).resolve()))


def environment_with(pins: Sequence[str], python: str, wheels: Sequence[Wheel] = ()) -> Lease:
    """Returns a lease on a cached virtual environment that holds exactly `pins` and `wheels`."""

    def run(*arguments: str | Path) -> None:
        done = uv(*arguments)
        if done.code:
            raise Untestable("Its packages could not be installed.", done.log)

    def fill(folder: Path) -> None:
        run("venv", "--no-project", "--allow-existing", "--python", python, folder)
        install = ["pip", "install", "--python", str(folder / "bin/python"), "--no-deps"]
        if pins:
            listed = folder / "pins.txt"
            listed.write_text("\n".join(pins))
            # No bytecode yet: examining the build writes it, for just the modules that are used.
            run(*install, "-r", listed)
        for wheel in wheels:
            with wheel.built(python) as lease:
                run(*install, "--reinstall", *lease.folder.glob("*.whl"))

    lease = Lease(environment_folder(pins, python, wheels))
    is_new = not (lease.folder / READY).exists()
    make_once(lease.folder, fill, " ".join(pins))
    if is_new:  # Only now, as an environment is whole without its bytecode.
        link_known_bytecode(lease.folder)
    return lease
