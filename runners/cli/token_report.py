"""The table of language models that `run` and `diff` print."""

from collections.abc import Sequence

from rich.padding import Padding

from zoowatch.runners.cli.terminal import headline, out, table
from zoowatch.zoo.records.tokens import TokenCounts
from zoowatch.zoo.reports.outputs import TOKEN_FIGURES, token_rows


def print_tokens(jobs: Sequence[TokenCounts]) -> None:
    if not jobs:
        return
    rows = table("model", "build", *TOKEN_FIGURES, numeric=TOKEN_FIGURES)
    for row in token_rows(jobs):
        rows.add_row(headline(row.model, 60), headline(row.build), *row.figures)
    out.print("\nLanguage models, against the reference's next tokens:", style="bold")
    out.print(Padding(rows, (0, 0, 0, 2), expand=False))
