"""From SPECs to builds that are ready to run jobs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from runners.builds.compilers import Compiler, find_compiler
from runners.builds.examine import Findings, examine
from runners.builds.releases import release_site, releases_between
from runners.builds.sites import InstalledSite, Site
from zoo.builds import Build
from zoo.config import Config
from zoo.errors import Untestable, UserError
from zoo.hashing import digest
from zoo.specs import Spec, parse_spec


@dataclass(frozen=True)
class Ready:
    """A build, and how to start it. One with a `problem` has no site."""

    build: Build
    compiler: Compiler
    site: Site | None = None
    findings: Findings | None = None


class Catalog:
    def __init__(self, config: Config, say: Callable[[str], None]) -> None:
        self._config = config
        self._say = say

    def expand(self, texts: Sequence[str]) -> list[Spec]:
        """Single builds, in the order given, each once."""
        specs: list[Spec] = []
        for spec in map(parse_spec, texts):
            compiler = find_compiler(spec.compiler, self._config)
            if spec.kind == "git":
                raise UserError(f"{spec}: builds of commits are not available. Name a release.")
            specs += releases_between(compiler, spec.revision, spec.until) if spec.until else [spec]
        return list(dict.fromkeys(specs))

    def make_ready(self, spec: Spec) -> Ready:
        """A build that fails is returned with its problem; one that does not exist is an error."""
        compiler = find_compiler(spec.compiler, self._config)
        site: Site = InstalledSite(compiler)
        date = None
        try:
            if spec.kind == "release":
                site = release = release_site(compiler, spec.revision)
                spec, date = Spec(spec.compiler, "release", release.version), release.date
                if date is None:
                    self._say(f"{spec}: the index gives no date, so it gets today's dependencies.")
            findings = examine(compiler, site.realize())
        except Untestable as error:
            broken = digest("broken", str(spec), compiler.settings.model_dump(mode="json"))
            about = {"problem": error.message, "log": error.log or None, "date": date}
            return Ready(Build(broken, str(spec), compiler.name, spec.kind, **about), compiler)  # type: ignore[arg-type]
        build = Build(
            id=findings.id,
            label=str(spec),
            compiler=compiler.name,
            kind=spec.kind,
            version=findings.version,
            date=date,
            python=findings.python,
            platform=findings.platform,
            packages=findings.packages,
            checkers=findings.checkers,
        )
        return Ready(build, compiler, site, findings)
