"""The README's chart: how many times as fast, or as small, vmm is as each peer."""

import itertools
import math
import re
from html import escape

from results import Row

SHOWN = "start to exit|^`run … -- true` \\(|`exec … -- true`, net|^Idle PSS|^Random|" \
    "^Sequential|^TAP|^Gateway|^Standard output|^`cp`.*MiB/s|, elapsed|" \
    "^`run.*against a restore|^An idle clone among"
WIDTH, LINE, PARITY_X, DOUBLING = 760, 20, 400, 64  # pixels
STYLE = """text { font: 13px sans-serif; fill: #222 } .peer { font-weight: bold }
.better { fill: #2f7ebc } .worse { fill: #c8553d } line { stroke: #555 }"""


def advantage(row: Row) -> float:
    is_cost = row["name"].endswith(("(ms)", "(MiB)"))
    return float(1 / row["ratio"] if is_cost else row["ratio"])


def draw_bar(row: Row, y: int) -> str:
    """The scale is of doublings, so that half and twice are as far from a tie."""
    length = max(round(DOUBLING * math.log2(advantage(row))), -DOUBLING)
    name = re.sub(r"`| \([^()]*\)$", "", row["name"])
    return (f'<text x="16" y="{y}">{escape(name)}</text>'
            f'<rect class="{"worse" if length < 0 else "better"}" x="{PARITY_X + min(length, 0)}" '
            f'y="{y - 11}" width="{abs(length)}" height="13"/>'
            f'<text x="{min(PARITY_X + max(length, 0) + 6, WIDTH - 44)}" y="{y}">'
            f'{advantage(row):.2f}×</text>')


def draw(rows: list[Row], peers: list[str]) -> str:
    parts, y = [], LINE
    for peer, host in itertools.product(peers, sorted({row["host"] for row in rows})):
        shown = [row for row in rows if row["ratio"] and row["sides"][-1]["name"] == peer
                 and row["host"] == host and re.search(SHOWN, row["name"])]
        if shown:
            y += LINE + 8
            where = f", on an {host} host" * host.startswith("emulated")
            parts.append(f'<text class="peer" x="8" y="{y}">Against {escape(peer + where)}</text>')
        for row in shown:
            y += LINE
            parts.append(draw_bar(row, y))
    title = "How many times as fast or as small vmm is"
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + LINE}">',
        f'<title>{title}</title><style>{STYLE}</style>',
        f'<rect width="100%" height="100%" fill="#fff"/><text x="8" y="{LINE}">{title}</text>',
        *parts, f'<line x1="{PARITY_X}" x2="{PARITY_X}" y1="{2 * LINE}" y2="{y + 6}"/></svg>\n'])
