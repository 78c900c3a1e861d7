"""The sections on what `watch` runs and whom it tells: [watch], [webhooks.NAME] and [github]."""

from collections.abc import Mapping
from typing import Annotated, Literal

import pydantic
from pydantic import AfterValidator, BeforeValidator

from zoowatch.zoo.config import values
from zoowatch.zoo.config.sections.base import Section
from zoowatch.zoo.config.values import ConfigPath, Seconds
from zoowatch.zoo.support.errors import UserError


class WatchSettings(Section):
    """What `watch` and `gate` run. See docs/concepts/watch.md."""

    follow: str | None = None
    """A branch such as `"acme@git:main"`, or `"tvm@latest"` for a package's releases."""
    models: list[str] = []
    """The models to run, written as for `run`."""
    pipelines: list[str] = []
    """The pipelines to run."""
    targets: list[str] = []
    """The targets to compile for."""
    cron: str | None = None
    """When to run a round: five cron fields in local time, as `"30 2 * * *"`, or `@hourly`,
    `@daily` or `@weekly`."""
    budget: Seconds | None = None
    """A round starts no job after this time. Builds, timing and bisects do not count."""
    explore: Seconds | None = None
    """How long a round tries newly generated models."""
    findings: ConfigPath | None = None
    """The folder for generated models that found a regression. Default: `results-findings/` beside
    the store."""
    reduce: bool = False
    """Whether to write a bug report for each new regression."""
    reduce_budget: Seconds = 300.0
    """How long to shrink the model for each bug report."""
    dashboard: str | None = None
    """The dashboard's public address, for links in reports and notices."""


class WebhookSettings(Section):
    """An address to which `watch` posts what is new. See docs/concepts/watch.md."""

    url: pydantic.SecretStr | None = None
    """The address. Use `url_env` to keep it out of the file."""
    url_env: str | None = None
    """The environment variable that holds the address."""
    format: Literal["json", "slack"] = "json"
    """`json`, or `slack` for a Slack message."""

    @pydantic.model_validator(mode="after")
    def _one_address(self) -> "WebhookSettings":
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give `url`, or `url_env` with the name of a variable that holds it")
        return self


class GitHubSettings(Section):
    """Comments on pull requests. Without this section, zoowatch posts none.

    See docs/concepts/watch.md.
    """

    repository: Annotated[str, AfterValidator(values.repository)]
    """`OWNER/NAME` of the repository."""
    api: Annotated[str, AfterValidator(values.api_address)] | None = None
    """For Enterprise, `https://HOST/api/v3`. Default: `GITHUB_API_URL`, which Actions sets, or else
    github.com's API."""
    token_env: Annotated[str, AfterValidator(values.token_variable)] = "GITHUB_TOKEN"
    """The environment variable that holds the token."""
    token_file: Annotated[ConfigPath, BeforeValidator(values.no_token)] | None = None
    """A file that holds the token, instead of `token_env`. A Ray job needs this, as Ray gives a
    job's variables to every worker."""
    author: str | None = None
    """The token's login, as `"my-app[bot]"`. Only an app's token outside Actions needs it."""
    name: str = ""
    """A name that tells apart the comments of several configs on one pull request."""
    dry_run: bool = False
    """Whether to print comments instead of sending them."""
    wait: Seconds = 300.0
    """How long one command may wait for rate limits."""

    def read_token_file(self) -> str:
        return self.token_file.read_text("utf-8-sig", "replace") if self.token_file else ""

    @pydantic.model_validator(mode="after")
    def _one_token(self) -> "GitHubSettings":
        if self.token_file and "token_env" in self.model_fields_set:
            raise ValueError("give `token_env` or `token_file`, not both")
        return self


def github_api(settings: GitHubSettings, environment: Mapping[str, str]) -> str:
    """Return the API's address from `settings`, or else from the `environment`.

    Actions names its own server there, so that an Enterprise token does not go to github.com.
    """
    try:
        return settings.api or values.api_address(
            environment.get("GITHUB_API_URL") or "https://api.github.com"
        )
    except ValueError as error:
        raise UserError(f"GITHUB_API_URL is no use. As `api` in [github], {error}.") from None
