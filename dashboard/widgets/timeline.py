"""One job's nested passes over time. The style sheet turns a label upright where it must."""

from collections.abc import Callable, Container, Sequence

from zoowatch.dashboard import markup, palette
from zoowatch.dashboard.markup import Html, tag
from zoowatch.zoo.analysis.ir.timeline import Block, blocks_of
from zoowatch.zoo.analysis.verdicts.signatures import short_name
from zoowatch.zoo.records.results import PassRun
from zoowatch.zoo.support.words import count

_ROW, _LEAF = 19, 130  # pixels
_TICKS = 5


def verdict_of(run: PassRun) -> tuple[str, str]:
    return palette.VERDICTS["unfinished" if run.wall_ms is None else run.verdict]


def show(
    runs: Sequence[PassRun],
    width: float,
    marked: PassRun | None,
    linked: Container[int],
    address_of: Callable[[PassRun], str],
) -> None:
    """`width` is in ms. The runs whose `seq` is in `linked` are links."""
    blocks = blocks_of(runs, width, marked)
    height = _ROW * max(block.depth for block in blocks) + _LEAF
    drawn = [
        _block(b, width, b.run is marked, address_of(b.run) if b.run.seq in linked else None)
        for b in blocks
    ]
    flags = [
        tag("b", f"▼ {short_name(b.run.name)}", class_="flag", style=_flag_style(b, width))
        for b in blocks
        if b.run is marked
    ]
    ticks = [tag("span", _ms(width * n / _TICKS)) for n in range(_TICKS + 1)]
    chart = tag("div", *drawn, *flags, class_="blocks", style=f"height: {height}px")
    whole = tag("div", chart, tag("div", *ticks, class_="ticks"), class_="timeline")
    markup.show(tag("div", whole, class_="scroll"))


def show_legend(runs: Sequence[PassRun]) -> None:
    seen = set(map(verdict_of, runs))
    badges = [markup.badge(*each) for each in palette.VERDICTS.values() if each in seen]
    if badges:
        markup.show(tag("div", "Type check after the pass:", *badges, class_="legend"))


def _ms(value: float) -> str:
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def _flag_style(block: Block, width: float) -> str:
    at = 100 * block.start / width
    return f"left: {at:.2f}%" if at < 70 else f"right: {100 - at:.2f}%; direction: rtl"


def _block(block: Block, width: float, is_marked: bool, href: str | None) -> Html:
    run, (verdict, colour) = block.run, verdict_of(block.run)
    is_one = block.runs == 1
    name = short_name(run.name) if is_one else count(block.runs, "short pass", "short passes")
    took = f"{_ms(block.end - block.start)}, " if run.wall_ms is not None else ""
    left, wide = (100 * ms / width for ms in (block.start, block.end - block.start))
    extent = "bottom: 0" if block.is_leaf else f"height: {_ROW}px"
    style = f"left: {left:.3f}%; width: {wide:.3f}%; top: {_ROW * block.depth}px; {extent}"
    looks = {"block": True, "leaf": block.is_leaf, "marked": is_marked, "several": not is_one}
    href = href if is_one else None
    return tag(
        "a" if href else "div",
        tag("span", name),
        href=href,
        class_=" ".join([*(look for look, has in looks.items() if has), "stay"]),
        style=f"{style}; {markup.tint(colour)}",
        title=f"{run.name if is_one else name}: {took}{verdict[2:]}",
    )
