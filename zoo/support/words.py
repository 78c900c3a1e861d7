"""Phrases that the terminal, the reports and the dashboard share."""


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return a phrase such as "1 job" or "2,000 jobs". `plural` is for an irregular `noun`."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def listing(names: list[str], most: int = 6, between: str = ", ") -> str:
    """Join the first `most` of `names`, and say how many more there are."""
    text = between.join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def first_line(message: str | None, longest: int = 200) -> str:
    line = (message or "").strip().partition("\n")[0]
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def place(pass_name: str | None, stage: str | None) -> str:
    """Return a phrase to follow an outcome, such as " in FoldConstant" or " at import"."""
    if pass_name:
        return f" in {pass_name}"
    if stage:
        return f" at {stage}"
    return ""


def duration(seconds: float) -> str:
    for unit, size in [("days", 86400), ("h", 3600), ("min", 60)]:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
