"""Draws the races on the orders table as bars, in SVG that reads on a light or a dark page."""

from html import escape

from bench import throughput as names
from bench.report import Result

WORKS = ["tail, bulk", "tail, oltp", "snapshot"]
PANELS = {
    "To /dev/null": [names.OURS, names.MYSQLBINLOG, names.MYSQLDUMP],
    "To Kafka": [names.TO_KAFKA, names.DEBEZIUM],
}
PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE = 420, 110, 210, 22
OUR_COLOUR, THEIR_COLOUR, INK = "#1f77c4", "#9aa4ad", "#76818c"


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 14:.0f}"{attributes}>{escape(words)}</text>'


def draw_bar(x: int, y: int, result: Result, fastest: float) -> list[str]:
    label = result.who.replace("`", "").removesuffix(" to Kafka")
    width = BAR_WIDTH * result.rate / fastest
    colour = OUR_COLOUR if label == names.OURS else THEIR_COLOUR
    start = x + LABEL_WIDTH
    return [
        text(start - 8, y, label, ' text-anchor="end"'),
        f'<rect x="{start}" y="{y}" width="{width:.1f}" height="18" rx="2" fill="{colour}"/>',
        text(start + width + 6, y, f"{result.rate:,.0f}"),
    ]


def draw_panel(x: int, title: str, results: list[Result]) -> list[str]:
    shapes = [text(x + LABEL_WIDTH, 4, f"{title}, rows/s", ' font-weight="bold" font-size="15"')]
    fastest = max(result.rate for result in results)
    for place, work in enumerate(WORKS):
        top = 34 + place * (3 * LINE + 10)
        shapes.append(text(x + LABEL_WIDTH, top, work, ' font-weight="bold"'))
        for line, result in enumerate((each for each in results if each.work == work), 1):
            shapes += draw_bar(x, top + line * LINE, result, fastest)
    return shapes


def draw_chart(results: list[Result]) -> str:
    size = f"{PANEL_WIDTH * len(PANELS)} {34 + len(WORKS) * (3 * LINE + 10)}"
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" role="img"'
        f' font-family="sans-serif" font-size="13" fill="{INK}">',
        "<title>Rows a second: tailrace beside its peers</title>",
    ]
    for place, (title, who) in enumerate(PANELS.items()):
        shown = [r for name in who for r in results if r.who == name and r.work in WORKS]
        shapes += draw_panel(place * PANEL_WIDTH, title, shown)
    return "\n".join([*shapes, "</svg>\n"])
