"""The kinds of value in zoowatch.toml, each with the advice that a wrong one gets."""

import contextlib
import ipaddress
import re
from datetime import date, datetime
from pathlib import Path, PurePosixPath
from typing import Annotated
from urllib.parse import urlsplit

import pydantic
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, ValidationInfo

from zoowatch.zoo.records.outcomes import RANK
from zoowatch.zoo.records.timings import KINDS
from zoowatch.zoo.support.errors import suggest
from zoowatch.zoo.support.paths import local_path

NEAREST = "nearest"  # as `libraries`
IN_CHECKOUT = "{checkout}/"  # starts a requirement that is a folder of the commit
VERSION = "{version}"
GITHUB_TOKEN = re.compile(r"\b(?:gh[pousr]|github_pat)_\w{16,}")


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """Return the full path of `path`, which starts from the config's folder."""
    return local_path(path, info.context["folder"] if info.context else Path.cwd())


def requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement:
        raise ValueError(f'{text!r} is not a requirement such as "onnx==1.18.0"') from None
    return text


def version_or_nearest(text: str) -> str:
    if text.strip().lower() == NEAREST:
        return NEAREST
    try:
        return str(Version(text))
    except InvalidVersion:
        raise ValueError(f'write the version of a release, as "1.2.0", or "{NEAREST}"') from None


def interpreter_by_version(text: str) -> str:
    if text.count(VERSION) != 1:
        raise ValueError(
            f"write an interpreter's path with {VERSION} once in it, such as "
            f'"envs/torch-{VERSION}/bin/python"'
        )
    return text


def _seconds(value: object) -> object:
    if isinstance(value, str):
        match = re.fullmatch(r"\s*([\d.]+)\s*(s|m|min|h|d)?\s*", value)
        if not match:
            raise ValueError('write a number of seconds, or a time such as "90s", "10m" or "1h"')
        return float(match[1]) * {"m": 60, "min": 60, "h": 3600, "d": 86400}.get(match[2], 1)
    return value


def _enough_memory(size: ByteSize) -> ByteSize:
    if size < 1 << 20:
        raise ValueError(f'{int(size)} bytes is too little; give a unit, as in "8GiB"')
    return size


def ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("write [lowest, highest]")
    return pair


def regular_expression(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"this is not a valid regular expression: {error}") from None
    return text


def metric(text: str) -> str:
    names = ["top1", "cosine", "sqnr"]
    if text not in names and not re.fullmatch(r".+\.py:\w+", text, re.IGNORECASE):
        raise ValueError(f'{text!r} is no metric, nor a "FILE.py:FUNCTION". {suggest(text, names)}')
    return text


def equally_long(dims: dict[str, int | list[int]]) -> dict[str, int | list[int]]:
    lengths = {len(sizes) for sizes in dims.values() if isinstance(sizes, list)}
    if len(lengths) > 1 or 0 in lengths:
        raise ValueError("each list gives one size for each run, so they must be equally long")
    return dims


def _in_repository(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if not text or path.is_absolute() or ".." in path.parts or text.startswith(":"):
        raise ValueError(f"{text!r} is not a path from the top of the repository")
    return str(path)


def _in_or_beside_repository(text: str) -> str:
    beside = "../"
    if text.startswith(beside):
        return beside + _in_repository(text.removeprefix(beside))
    return _in_repository(text)


def requirement_or_folder(text: str) -> str:
    if text.replace("\\", "/").startswith(IN_CHECKOUT):
        folder = _in_repository(text[len(IN_CHECKOUT) :] or ".")
        if folder != ".":
            return IN_CHECKOUT + folder
        raise ValueError(
            "name a folder inside the checkout; to install the checkout itself, leave out `build`"
        )
    if "/" in text and "@" not in text:
        raise ValueError(f'for a folder of the repository, write "{IN_CHECKOUT}PATH", not {text!r}')
    return requirement(text)


def without_revision(text: str) -> str:
    if "@" in text:
        raise ValueError(f"name a compiler, such as {text.partition('@')[0]!r}, and not a build")
    return text


def failure_kind(text: str) -> str:
    kinds: list[str] = [outcome for outcome in RANK if outcome != "pass"]
    kinds += ["skipped", "flaky", "type-check", "shapes", "composites", "fallbacks", "precision"]
    kinds += ["moved", *KINDS]
    if text not in kinds:
        raise ValueError(f"{text!r} is no kind of failure. {suggest(text, kinds, most=20)}")
    return text


def _day(value: object) -> date:
    """Accept only an ISO day: 01/02/2027 is ambiguous, and pydantic reads 20270201 as seconds."""
    if isinstance(value, date) and not isinstance(value, datetime):
        return value
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value.strip()):
        with contextlib.suppress(ValueError):
            return date.fromisoformat(value.strip())
    raise ValueError(f"write a day such as 2027-01-31, not {str(value)!r}")


def signature(text: str) -> str:
    """Return the signature with which a regression's id starts."""
    match = re.fullmatch(r"([0-9a-f]{12})(-.+)?", text.strip().lower())
    if not match:
        raise ValueError(
            f"{text!r} is no signature. Copy the id from the `zoowatch ack` command in a report, "
            'or its first part, such as "3f2a9c1d7e55"'
        )
    return match[1]


def repository(text: str) -> str:
    if not re.fullmatch(r"[\w-]+/(?!\.+$)(?!.*\.git$)[\w.-]+", text.strip(), re.ASCII):
        raise ValueError('write OWNER/NAME, such as "acme/compiler", with no host and no .git')
    return text.strip()


def no_token(value: object) -> object:
    if GITHUB_TOKEN.search(str(value)):
        raise ValueError("write the name of a file that holds the token, and not the token")
    return value


def token_variable(text: str) -> str:
    if GITHUB_TOKEN.search(text) or not re.fullmatch(r"[A-Za-z_]\w*", text.strip(), re.ASCII):
        raise ValueError('write the name of a variable that holds the token, as "GITHUB_TOKEN"')
    return text.strip()


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def api_address(text: str) -> str:
    """Accept only an address to which the token does not travel in the clear.

    The error does not quote `text`, which may be a secret.
    """
    address = text.strip().rstrip("/")
    with contextlib.suppress(ValueError):
        parts = urlsplit(address)
        is_safe = parts.scheme == "https" or (
            parts.scheme == "http" and is_loopback(parts.hostname)
        )
        is_plain = re.fullmatch(r"[!-~]+", address) and not set(address) & set("@?#")
        if is_safe and is_plain and parts.port != 0 and parts.hostname not in (None, "github.com"):
            return address
    raise ValueError('write "https://api.github.com", or for Enterprise "https://HOST/api/v3"')


def board_address(text: str) -> str:
    match = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", text, re.ASCII)
    if not match or not 0 < int(match[2]) < 1 << 16:
        raise ValueError(f'write HOST:PORT, such as "10.0.0.7:9090", not {text!r}')
    return text


def board_key(text: str) -> str:
    if not re.fullmatch(r"\S+", text):
        raise ValueError(f"a key is one word, as in the server's --key, not {text!r}")
    return text


def submodules(value: object) -> bool | list[str]:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return list(map(_in_repository, value))
    if not isinstance(value, bool):
        raise ValueError("write true, false, or a list of their paths")
    return value


def _selectors(labels: dict[str, str]) -> dict[str, str]:
    word = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
    for name, selector in labels.items():
        if not re.fullmatch(rf"([A-Za-z0-9.-]+/)?{word}", name):
            raise ValueError(f'{name!r} is not the name of a label, such as "ray.io/market-type"')
        if not re.fullmatch(rf"!?({word}|in\({word}(, ?{word})*\))", selector):
            raise ValueError(f'write {selector!r} like "a", "!a", "in(a,b)" or "!in(a,b)"')
    # Ray accepts a space after a comma, and then takes it for a part of the value.
    return {name: selector.replace(" ", "") for name, selector in labels.items()}


def _amounts(table: object) -> object:
    """Spell the resources in `table` as Ray does, with memory in bytes."""
    if not isinstance(table, dict):
        return table
    names = {"cpu": "CPU", "cpus": "CPU", "gpu": "GPU", "gpus": "GPU", "memory": "memory"}
    amounts = {names.get(name.lower(), name): amount for name, amount in table.items()}
    if "memory" in amounts:
        try:
            size = pydantic.TypeAdapter(ByteSize).validate_python(amounts["memory"])
        except pydantic.ValidationError:
            raise ValueError(f'write `memory` like "40GiB", not {amounts["memory"]!r}') from None
        amounts["memory"] = int(_enough_memory(size))
    for amount in amounts.values():
        if isinstance(amount, float) and amount > 1 and amount % 1:
            raise ValueError("an amount above 1 must be a whole number")
    return amounts


Resources = Annotated[
    dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]], BeforeValidator(_amounts)
]
Labels = Annotated[dict[str, str], AfterValidator(_selectors)]
RepoPath = Annotated[str, AfterValidator(_in_repository)]
OutputPath = Annotated[str, AfterValidator(_in_or_beside_repository)]
ConfigPath = Annotated[Path, AfterValidator(beside_config)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0, allow_inf_nan=False)]
Memory = Annotated[ByteSize, AfterValidator(_enough_memory)]
Day = Annotated[date, BeforeValidator(_day)]
Size = Annotated[int, Field(ge=0)]
Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]
