"""The lines of a regression's sections, as HTML."""

from collections.abc import Sequence

from zoowatch.dashboard.markup import Html, dim, join, link
from zoowatch.zoo.reports.sections import Link, Phrase


def line_html(phrases: Sequence[Phrase]) -> Html:
    parts: list[object] = []
    for phrase in phrases:
        parts.append(link(phrase.text, phrase.address) if isinstance(phrase, Link) else phrase)
    return join(*parts)


def lines_html(lines: Sequence[Sequence[Phrase]]) -> Html:
    """Show the first of `lines` plainly, and the rest dimmed below it."""
    first, *rest = map(line_html, lines)
    return join(first, *map(dim, rest))
