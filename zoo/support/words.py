"""Phrases that the terminal, the reports and the dashboard share."""


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(names: list[str], most: int = 6) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def first_line(message: str | None, longest: int = 200) -> str:
    line = (message or "").strip().partition("\n")[0]
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def place(pass_name: str | None, stage: str | None) -> str:
    """Such as " in FoldConstant" or " at import", to follow an outcome."""
    return f" in {pass_name}" if pass_name else f" at {stage}" if stage else ""


def duration(seconds: float) -> str:
    for unit, size in [("days", 86400), ("h", 3600), ("min", 60)]:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
