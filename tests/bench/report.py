"""Shows the benchmark's rows as a Markdown table and as a chart."""

import math
from html import escape

from timing import Cost, Row

HEADING = (
    "| Work | Time | CPU | Memory | Beside | Its time | Its memory | Ratio | Goal |\n"
    "|---|--:|--:|--:|---|--:|--:|--:|---|"
)

WIDTH, LABEL_WIDTH, ROW_HEIGHT, TOP = 860, 470, 26, 44
TICKS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, 16)
MET, MISSED, INK = "#2b7a4b", "#b8502d", "#24292f"


def table_line(row: Row) -> str:
    ours, theirs, goal = row.ours, row.theirs, ""
    if row.goal:
        goal = row.goal.text + ("" if row.goal.is_met_by(ours) else ", **missed**")
    beside = ["", "", ""]
    if theirs:
        beside = [duration(theirs.wall_ms), memory(theirs), f"{ours.wall_ms / theirs.wall_ms:.2f}"]
    own = [duration(ours.wall_ms), duration(ours.cpu_ms), memory(ours)]
    return f"| {' | '.join([row.work, *own, row.peer, *beside, goal])} |"


def duration(ms: float) -> str:
    return f"{ms / 1000:.2f} s" if ms >= 1000 else f"{ms:.{int(ms < 100)}f} ms"


def memory(cost: Cost) -> str:
    return f"{cost.peak_mib:.{int(cost.peak_mib < 100)}f} MiB"


def chart(rows: list[Row]) -> str:
    """A bar from 1 to the ratio, for each row that has a peer and a goal for its time."""
    timed = [
        (r, r.theirs, r.goal) for r in rows if r.theirs and r.goal and r.goal.max_ms < math.inf
    ]
    bottom = TOP + ROW_HEIGHT * len(timed)
    shapes = [f'<rect width="{WIDTH}" height="{bottom + 28}" fill="white"/>']
    shapes.append(text(WIDTH - 20, 22, "end", "Our time over the peer's. The stroke is the goal."))
    for tick in TICKS:
        shapes.append(line(place(tick), TOP - 6, bottom, "#8c959f" if tick == 1 else "#e4e7eb"))
        label = f"{tick}" if tick >= 1 else f"1/{1 / tick:.0f}"
        shapes.append(text(place(tick), bottom + 16, "middle", label))
    for index, (row, theirs, goal) in enumerate(timed):
        y = TOP + ROW_HEIGHT * index
        left, right = sorted([place(1), place(row.ours.wall_ms / theirs.wall_ms)])
        box = f'x="{left:.1f}" y="{y + 4}" width="{max(right - left, 1):.1f}" height="14"'
        shapes.append(f'<rect {box} fill="{MET if goal.is_met_by(row.ours) else MISSED}"/>')
        shapes.append(line(place(goal.max_ms / theirs.wall_ms), y, y + 22, INK, width=2))
        shapes.append(text(LABEL_WIDTH - 14, y + 15, "end", f"{row.work}, beside {row.peer}"))
    style = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}" {style}>'
    return "\n".join([start, *shapes, "</svg>\n"])


def place(ratio: float) -> float:
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return LABEL_WIDTH + (WIDTH - LABEL_WIDTH - 20) * min(max(share, 0), 1)


def line(x: float, top: int, bottom: int, colour: str, width: int = 1) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def text(x: float, y: int, anchor: str, words: str) -> str:
    plain = escape(words.replace("`", ""), quote=False)
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{plain}</text>'
