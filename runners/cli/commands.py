"""The commands in the groups in which `--help` lists them, each with an example."""

from itertools import chain
from typing import Any, NamedTuple

from typer.core import TyperGroup

from zoowatch.runners.cli import (
    ack,
    bisect,
    builds,
    conform,
    coverage,
    dashboard,
    diff,
    exchange,
    gate,
    init,
    ir,
    prune,
    reduce,
    report,
    run,
    scoreboard,
    show,
    sql,
    steps,
    watch,
)
from zoowatch.runners.cli.options import Command


class Listed(NamedTuple):
    function: Command
    example: str  # what follows `zoowatch`

    @property
    def name(self) -> str:
        return self.example.split()[0]


GROUPS = {
    "Find regressions": [
        Listed(run.run, "run models/ --build tvm@0.26.0 --build tvm@0.27.0.post1"),
        Listed(diff.diff, "diff tvm@0.26.0 tvm@0.27.0.post1"),
        Listed(scoreboard.scoreboard, "scoreboard tvm@0.26.0 onnxruntime@1.23.0 --model models/"),
        Listed(coverage.coverage, "coverage --build tvm@0.26.0"),
        Listed(steps.steps, "steps resnet50"),
    ],
    "Explain a regression": [
        Listed(show.show, "show resnet50 --build tvm@0.26.0"),
        Listed(bisect.bisect, "bisect --good acme@git:v1.4 --bad acme@git:main"),
        Listed(ir.blame, "blame resnet50 --build tvm@0.26.0"),
        Listed(ir.ir, "ir resnet50 --build tvm@0.26.0 --pass FuseOps --diff"),
        Listed(reduce.reduce, "reduce resnet50 --bad acme@git:main --out bug/"),
    ],
    "Guard a repository": [
        Listed(init.init, "init --model models/resnet50.onnx"),
        Listed(gate.gate, "gate --base main --out report.md"),
        Listed(watch.watch, 'watch --follow acme@git:main --cron "30 2 * * *"'),
        Listed(ack.ack, 'ack 3f2a9c1d7e55-a81c04d2 --reason "Fix under review" --owner backend'),
    ],
    "Read and share results": [
        Listed(dashboard.dashboard, "dashboard --port 8600"),
        Listed(report.report, "report tvm@0.26.0 tvm@0.27.0.post1 --out junit.xml"),
        Listed(sql.sql, 'sql "SELECT build, outcome, count(*) FROM results GROUP BY ALL"'),
        Listed(exchange.export, "export shared/ --share"),
        Listed(exchange.import_, "import shared/"),
    ],
    "Maintain": [
        Listed(builds.builds, "builds --prune --limit 10GiB"),
        Listed(prune.prune, "prune --older-than 30d --dry-run"),
        Listed(conform.conform, "conform acme@installed"),
    ],
}
COMMANDS = list(chain.from_iterable(GROUPS.values()))


class GroupedHelp(TyperGroup):
    """Lists the commands in groups. Typer's plain help has one list, and cuts summaries off."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(len(command.name) for command in COMMANDS)
        for title, group in GROUPS.items():
            rows = []
            for command in group:
                summary = (self.commands[command.name].help or "").partition("\n\n")[0]
                rows.append((command.name.ljust(width), summary))
            with formatter.section(title):
                formatter.write_dl(rows)
