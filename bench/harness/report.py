"""Turns figures into Markdown tables and a chart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby

from .cases import (
    BURST,
    COMPLETION,
    CPU,
    FUNCTION_SEND,
    FUNCTION_STREAM,
    HUB_SEND,
    HUBS,
    IDLE,
    NODE_WORKER,
    OFFICIAL,
    PROTOCOL,
    PYTHON_WORKER,
    RATE,
    STREAM_CPU,
    STREAM_WALL,
    YIELDING,
    Figure,
    paced_work,
)


@dataclass(frozen=True)
class Comparison:
    """One of a2ax's figures beside another figure. Each is named by its work and its subject."""

    title: str
    heading: str
    ours: tuple[str, str]
    other: tuple[str, str]
    other_name: str

    @property
    def is_with_peer(self) -> bool:
        return not self.other[1].startswith("a2ax")


def with_peer(title: str, heading: str, work: str, ours: str, peer: str) -> Comparison:
    return Comparison(title, heading, (work, ours), (work, peer), peer)


GATEWAY = "Through a gateway"
MEMORY = "KiB each"
COMPARISONS = [
    with_peer("SendMessage", CPU, "SendMessage", "a2ax", OFFICIAL),
    with_peer("SendMessage on SQLite", CPU, "SendMessage", "a2ax, SQLite", f"{PROTOCOL}, SQLite"),
    with_peer("The same, beside memory", CPU, "SendMessage", "a2ax, SQLite", OFFICIAL),
    with_peer(BURST, STREAM_CPU, YIELDING, "a2ax", PROTOCOL),
    with_peer(f"{BURST} on SQLite", STREAM_CPU, YIELDING, "a2ax, SQLite", f"{PROTOCOL}, SQLite"),
    with_peer("2,000 idle streams", MEMORY, "2,000 idle streams", "a2ax", OFFICIAL),
    with_peer("10,000 idle streams", MEMORY, "10,000 idle streams", "a2ax", OFFICIAL),
    with_peer("Client call", CPU, "Client call", "a2ax", OFFICIAL),
    Comparison("100,000 chunks", STREAM_CPU, ("100,000 chunks", "a2ax"), (BURST, "a2ax"), f"a2ax, {BURST}"),
    with_peer("A send through a hub", CPU, GATEWAY, "a2ax hub", "nginx"),
    with_peer("The same on SQLite", CPU, GATEWAY, "a2ax hub, SQLite", "nginx"),
    *(
        Comparison(f"{COMPLETION}, {hub}", heading, (COMPLETION, hub), (HUB_SEND, hub), "SendMessage")
        for hub in HUBS
        for heading in (CPU, IDLE)
    ),
    with_peer("A chunk of 200 streams", CPU, paced_work(200), "a2ax hub, SQLite", "nginx"),
    with_peer("A chunk of 20 streams", CPU, paced_work(20), "a2ax hub, SQLite", "nginx"),
    with_peer("A Python function", RATE, FUNCTION_SEND, PYTHON_WORKER, "Python"),
    with_peer(f"{BURST} from Python", STREAM_WALL, FUNCTION_STREAM, PYTHON_WORKER, "Python"),
    with_peer("A Node.js function", RATE, FUNCTION_SEND, NODE_WORKER, "JavaScript"),
    with_peer(f"{BURST} from Node.js", STREAM_WALL, FUNCTION_STREAM, NODE_WORKER, "JavaScript"),
]
MEASURES = {CPU: "CPU", STREAM_CPU: "CPU", MEMORY: "Memory", RATE: "Messages a second", STREAM_WALL: "Time"}
MEASURES[IDLE] = "Latency"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def compared(figures: Sequence[Figure]) -> Iterator[tuple[Comparison, float, float]]:
    values = {(figure.work, figure.subject): figure.values for figure in figures if figure.values}
    for comparison in COMPARISONS:
        if comparison.ours in values and comparison.other in values:
            yield comparison, values[comparison.ours][comparison.heading], values[comparison.other][comparison.heading]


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
    yield from (row("Work", "Measure", "Compared with", "Ratio"), "|---|---|---|--:|")
    for comparison, ours, other in compared(figures):
        yield row(comparison.title, MEASURES[comparison.heading], comparison.other_name, number(ours / other))


def chart(figures: Sequence[Figure]) -> str:
    """A pair of bars for each comparison with a peer. It reads on light and dark pages alike."""
    left, width, step = 200, 330, 52
    # A shorter bar is better, so rates are left out.
    pairs = [found for found in compared(figures) if found[0].is_with_peer and found[0].heading != RATE]
    shapes = []
    for place, (comparison, ours, other) in enumerate(pairs):
        top, longest = 16 + place * step, max(ours, other)
        shapes.append(f'<text x="16" y="{top + 14}" font-weight="600">{escape(comparison.title)}</text>')
        shapes.append(f'<text x="16" y="{top + 32}" fill="#59636e">{escape(comparison.heading)}</text>')
        bars = [(top, ours, "a2ax", "#4f46e5"), (top + 20, other, comparison.other_name, "#afb8c1")]
        for y, value, name, colour in bars:
            length = max(2, round(width * value / longest))
            label = escape(f"{number(value)}  {name.removesuffix(', SQLite')}")
            shapes.append(f'<rect x="{left}" y="{y}" width="{length}" height="17" rx="3" fill="{colour}"/>')
            shapes.append(f'<text x="{left + length + 8}" y="{y + 13}">{label}</text>')
    size = f'viewBox="0 0 730 {len(pairs) * step + 18}" font-family="system-ui, sans-serif" font-size="13"'
    page = '<rect width="100%" height="100%" rx="8" fill="#fff"/>'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} fill="#1f2328">', page, *shapes, "</svg>\n"])
