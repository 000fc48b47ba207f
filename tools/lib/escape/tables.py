"""
What a probe says of its filter, and the rows of docs/security.md that follow from that.

    rule CALL POSITION KIND VALUE NAME    from the table in the code
    passes CALL [POSITION KIND VALUE]     from trying
"""

import re
from collections import defaultdict

from catalog import TOP

DOCUMENT = TOP / "docs/security.md"
PLACES = ["1st", "2nd", "3rd", "4th", "5th", "6th"]
PLAIN_NAMES = {"JAIL_CONTROL_FD": "its parent's socket", "COMPARER_STREAM_FD": "its output",
               "JAIL_OWN_ID": "its own id", "0": "null",
               "DECODER_SHARED_FD": "its output", "DECODER_DISK_FD": "the disk's layer",
               "DECODER_MEMORY_FD": "the memory's layer", "DECODER_LOG_FD": "the log"}
VERBS = {"is": "is", "without": "lacks", "fixed": "is, with a fixed 3rd,"}
UNTRIED = "exit_group"


def lines_of(report: str, kind: str) -> list[list[str]]:
    return [line.split(" ", 5)[1:] for line in report.splitlines() if line.startswith(f"{kind} ")]


def expected_passes(report: str) -> set[tuple[str, ...]]:
    expected: set[tuple[str, ...]] = set()
    for call, position, kind, value, _ in lines_of(report, "rule"):
        if kind in ("always", "without") and call != UNTRIED:
            expected.add((call,))
        if kind == "is":
            expected.add((call, position, kind, value))
        if kind == "without":
            expected |= {(call, position, kind, str(1 << bit))
                         for bit in range(64) if int(value) >> bit & 1}
    return expected


def title_of(probed: str) -> str:
    return re.sub(r"^\S+", r"`\g<0>`", probed)


def row_of(probed: str, report: str) -> str:
    conditions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for call, position, kind, _, name in lines_of(report, "rule"):
        values = conditions[call]
        verb = VERBS.get(kind)
        if verb:
            values[f"{PLACES[int(position)]} {verb}"].append(
                PLAIN_NAMES.get(name, f"`{name}`".replace(" | ", "` with `")))
    cells = [f"`{call}`" + "".join(f" ({words} {', '.join(names)})"
                                   for words, names in values.items())
             for call, values in sorted(conditions.items())]
    return f"| {title_of(probed)} | {len(cells)} | {', '.join(cells)} |"


def find_difference(probed: str, report: str) -> str:
    """Compares the calls that got through with the table in the code and the published one."""
    passes = {tuple(line) for line in lines_of(report, "passes")}
    if differences := passes ^ expected_passes(report):
        return "not as in its table: " + ", ".join(sorted(map(" ".join, differences))[:5])
    if row_of(probed, report) not in DOCUMENT.read_text().splitlines():
        return "not as published; see tools/escape --tables"
    return ""


def publish(rows: list[str]) -> None:
    """Replaces the rows of the published table."""
    head = "| Program | Calls | They are |\n|---|---|---|\n"
    before, _, after = DOCUMENT.read_text().partition(head)
    DOCUMENT.write_text(before + head + "\n".join(rows) + "\n" + after[after.index("\n\n") + 1:])
