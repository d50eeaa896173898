"""Turns figures into Markdown tables and a chart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby

from .cases import BURST, CPU, OFFICIAL, PROTOCOL, STREAM_CPU, YIELDING, Figure


@dataclass(frozen=True)
class Target:
    """The subject's value is to be at most `most` times the other's."""

    title: str
    heading: str
    subject: tuple[str, str]
    other: tuple[str, str]
    most: float


def against(title: str, heading: str, work: str, ours: str, peer: str, most: float) -> Target:
    return Target(title, heading, (work, ours), (work, peer), most)


GATEWAY = "Through a gateway"
TARGETS = [
    against("SendMessage", CPU, "SendMessage", "a2ax", OFFICIAL, 0.6),
    against("SendMessage on SQLite", CPU, "SendMessage", "a2ax, SQLite", f"{PROTOCOL}, SQLite", 0.1),
    against(BURST, STREAM_CPU, YIELDING, "a2ax", PROTOCOL, 0.4),
    against(f"{BURST} on SQLite", STREAM_CPU, YIELDING, "a2ax, SQLite", f"{PROTOCOL}, SQLite", 0.1),
    against("2,000 idle streams", "KiB each", "2,000 idle streams", "a2ax", OFFICIAL, 0.5),
    against("10,000 idle streams", "KiB each", "10,000 idle streams", "a2ax", OFFICIAL, 0.5),
    against("Client call", CPU, "Client call", "a2ax", OFFICIAL, 1),
    Target("100,000 chunks, to 10,000", STREAM_CPU, ("100,000 chunks", "a2ax"), (BURST, "a2ax"), 12),
    against("Through the hub, to direct", CPU, GATEWAY, "a2ax hub", "a2ax", 4),
]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def compared(figures: Sequence[Figure]) -> Iterator[tuple[Target, float, float]]:
    values = {(figure.work, figure.subject): figure.values for figure in figures if figure.values}
    for target in TARGETS:
        if target.subject in values and target.other in values:
            yield target, values[target.subject][target.heading], values[target.other][target.heading]


def tables(figures: Sequence[Figure]) -> Iterator[str]:
    works = list(dict.fromkeys(figure.work for figure in figures))
    for work, group in groupby(sorted(figures, key=lambda figure: works.index(figure.work)), lambda f: f.work):
        members = list(group)
        headings = list(dict.fromkeys(heading for figure in members for heading in figure.values))
        yield from (row(work, *headings), "|---" + "|--:" * len(headings) + "|")
        for figure in members:
            cells = [number(value) for value in figure.values.values()]
            yield row(figure.subject, *(cells or [figure.note, *[""] * (len(headings) - 1)]))
        yield ""
    yield from (row("Work", "Measure", "a2ax", "Compared with", "Ratio", "Target"), "|---|---|--:|---|--:|---|")
    for target, ours, other in compared(figures):
        verdict = f"{target.most:g}: {'met' if ours <= other * target.most else 'missed'}"
        peer = f"{number(other)} ({target.other[1]})"
        yield row(target.title, target.heading, number(ours), peer, number(ours / other), verdict)


def chart(figures: Sequence[Figure]) -> str:
    """A pair of bars for each comparison with a peer. It reads on light and dark pages alike."""
    left, width, step = 200, 330, 52
    pairs = [found for found in compared(figures) if found[0].other[1] != "a2ax"]
    shapes = []
    for place, (target, ours, other) in enumerate(pairs):
        top, longest = 16 + place * step, max(ours, other)
        shapes.append(f'<text x="16" y="{top + 14}" font-weight="600">{escape(target.title)}</text>')
        shapes.append(f'<text x="16" y="{top + 32}" fill="#59636e">{escape(target.heading)}</text>')
        for y, value, name, colour in ((top, ours, "a2ax", "#4f46e5"), (top + 20, other, target.other[1], "#afb8c1")):
            length = max(2, round(width * value / longest))
            label = escape(f"{number(value)}  {name.removesuffix(', SQLite')}")
            shapes.append(f'<rect x="{left}" y="{y}" width="{length}" height="17" rx="3" fill="{colour}"/>')
            shapes.append(f'<text x="{left + length + 8}" y="{y + 13}">{label}</text>')
    size = f'viewBox="0 0 730 {len(pairs) * step + 18}" font-family="system-ui, sans-serif" font-size="13"'
    page = '<rect width="100%" height="100%" rx="8" fill="#fff"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} fill="#1f2328">', page, *shapes, "</svg>\n"])
