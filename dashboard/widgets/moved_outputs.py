"""How the outputs, scores and tokens of two builds differ, as `diff` prints them."""

from zoowatch.dashboard import address, markup
from zoowatch.dashboard.widgets.controls import matches
from zoowatch.dashboard.widgets.tables import Cell, numeric, prose, table
from zoowatch.zoo.analysis.targets import for_targets
from zoowatch.zoo.analysis.verdicts.movement import Movement, ScoreChange, score_changes
from zoowatch.zoo.history.comparison import Comparison
from zoowatch.zoo.reports import outputs


def show(comparison: Comparison, typed: str) -> None:
    """Show the rows of the models whose names have the `typed` text."""
    _scores(comparison, typed)
    _movements(comparison, typed)
    _tokens(comparison, typed)


def _names(comparison: Comparison, job: Movement | ScoreChange) -> list[object]:
    page = address.to(
        "job",
        model=job.model,
        build=comparison.new.label,
        pipeline=job.pipeline,
        target=job.target,
        against=comparison.old.label,
    )
    how = job.pipeline + for_targets([job.target], comparison.diff.targets)
    return [prose(job.model, page), how]


def _scores(comparison: Comparison, typed: str) -> None:
    def cells(score: ScoreChange) -> list[object]:
        figures = [Cell(value, f"{value:.6g}", look="number") for value in (score.old, score.new)]
        return [*_names(comparison, score), *figures]

    scores = [row for row in score_changes(comparison.diff.pairs) if matches(typed, row.model)]
    if scores:
        markup.heading("Scores")
        columns = ["Model", "Pipeline", *numeric("Old score", "New score")]
        table("scores", columns, scores, cells, per_page=10)


def _movements(comparison: Comparison, typed: str) -> None:
    def cells(movement: Movement) -> list[object]:
        values = (movement.moved, movement.tolerance, movement.old_error, movement.new_error)
        figures = []
        for value, text in zip(values, outputs.movement_figures(movement), strict=True):
            figures.append(Cell(value, text, look="number"))
        return [*_names(comparison, movement), movement.output, *figures]

    identical = outputs.identical_sentence(comparison) or ""
    if not comparison.moved:
        if identical:
            markup.heading("Outputs", identical)
        return
    note = f"The furthest for its tolerance comes first. {identical}"
    markup.heading(outputs.moved_phrase(comparison), note)
    moved = [movement for movement in comparison.moved if matches(typed, movement.model)]
    titles = [title.capitalize() for title in outputs.MOVEMENT_FIGURES]
    if moved:
        table(
            "moved", ["Model", "Pipeline", "Output", *numeric(*titles)], moved, cells, per_page=10
        )


def _tokens(comparison: Comparison, typed: str) -> None:
    def cells(row: outputs.TokenRow) -> list[object]:
        return [prose(row.model), row.build, *(Cell(text, look="number") for text in row.figures)]

    jobs = [job for job in comparison.tokens if matches(typed, job.model)]
    if jobs:
        markup.heading("Language models", "Against the reference's next tokens.")
        titles = [title.capitalize() for title in outputs.TOKEN_FIGURES]
        rows = outputs.token_rows(jobs, comparison.diff.targets)
        table("tokens", ["Model", "Build", *numeric(*titles)], rows, cells, per_page=10)
