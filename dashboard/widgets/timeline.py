"""One job's nested passes over time. The style sheet turns a label upright where it must."""

from collections.abc import Callable, Container, Sequence

from zoowatch.dashboard import markup, palette
from zoowatch.dashboard.markup import Html, tag
from zoowatch.zoo.analysis.ir.timeline import Block, blocks_of
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.results import PassRun
from zoowatch.zoo.support.words import count

_ROW = 19  # pixels
_LEAF = 130  # pixels
_TICKS = 5


def verdict_of(run: PassRun) -> tuple[str, str]:
    """Returns the label and the colour of the type check after `run`."""
    if run.wall_ms is None:
        return palette.VERDICTS["unfinished"]
    return palette.VERDICTS[run.verdict]


def show(
    runs: Sequence[PassRun],
    width: float,
    marked: PassRun | None,
    linked: Container[int],
    address_of: Callable[[PassRun], str],
) -> None:
    """Draws `runs` over `width` ms, with a flag on the `marked` one.

    A run whose `seq` is in `linked` is a link to what `address_of` returns for it.
    """
    blocks = blocks_of(runs, width, marked)
    height = _ROW * max(block.depth for block in blocks) + _LEAF
    drawn = []
    flags = []
    for block in blocks:
        is_marked = block.run is marked
        href = address_of(block.run) if block.run.seq in linked else None
        drawn.append(_block(block, width, is_marked, href))
        if is_marked:
            text = f"▼ {short_name(block.run.name)}"
            flags.append(tag("b", text, class_="flag", style=_flag_style(block, width)))
    ticks = [tag("span", _ms(width * tick / _TICKS)) for tick in range(_TICKS + 1)]
    chart = tag("div", *drawn, *flags, class_="blocks", style=f"height: {height}px")
    whole = tag("div", chart, tag("div", *ticks, class_="ticks"), class_="timeline")
    markup.show(tag("div", whole, class_="scroll"))


def show_legend(runs: Sequence[PassRun]) -> None:
    seen = set(map(verdict_of, runs))
    badges = [markup.badge(*verdict) for verdict in palette.VERDICTS.values() if verdict in seen]
    if badges:
        markup.show(tag("div", "Type check after the pass:", *badges, class_="legend"))


def _ms(value: float) -> str:
    if value >= 100:
        return f"{value:,.0f} ms"
    return f"{value:.3g} ms"


def _flag_style(block: Block, width: float) -> str:
    percent = 100 * block.start / width
    if percent < 70:
        return f"left: {percent:.2f}%"
    return f"right: {100 - percent:.2f}%; direction: rtl"


def _block(block: Block, width: float, is_marked: bool, href: str | None) -> Html:
    run = block.run
    verdict, colour = verdict_of(run)
    duration = block.end - block.start
    looks = ["block"]
    if block.is_leaf:
        looks.append("leaf")
    if is_marked:
        looks.append("marked")
    if block.runs == 1:
        text = short_name(run.name)
        tooltip = f"{run.name}: "
    else:
        text = count(block.runs, "short pass", "short passes")
        tooltip = f"{text}: "
        looks.append("several")
        href = None
    looks.append("stay")
    if run.wall_ms is not None:
        tooltip += f"{_ms(duration)}, "
    tooltip += verdict[2:]  # Without its symbol.

    style = [
        f"left: {100 * block.start / width:.3f}%",
        f"width: {100 * duration / width:.3f}%",
        f"top: {_ROW * block.depth}px",
        "bottom: 0" if block.is_leaf else f"height: {_ROW}px",
        markup.tint(colour),
    ]
    return tag(
        "a" if href else "div",
        tag("span", text),
        href=href,
        class_=" ".join(looks),
        style="; ".join(style),
        title=tooltip,
    )
