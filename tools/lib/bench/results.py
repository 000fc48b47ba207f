"""What has been measured: printed as tables while it comes, and kept as JSON."""

import json
import math
import os
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from targets import find_target

FORMAT = 1

Row = dict[str, Any]


def summary(values: list[float]) -> str:
    if statistics.median(values) == math.inf:
        return "no result"
    digits = 2 if max(values) < 100 else 0
    median, least, most = (f"{value:,.{digits}f}"
                           for value in (statistics.median(values), min(values), max(values)))
    return median if len(values) == 1 else f"{median} ({least}–{most})"


def read(path: Path) -> list[Row]:
    try:
        return list(json.loads(path.read_text())["results"]) if path.exists() else []
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SystemExit(f"bench: {path} is not a file of figures: {error}") from None


def merge(path: Path, fresh: list[Row]) -> list[Row]:
    """A row replaces the file's like of it, so works can be run apart. Returns all that it has."""
    rows = list({(row["name"], row["host"], *(side["name"] for side in row["sides"])): row
                 for row in read(path) + fresh}.values())
    path.write_text(json.dumps({"format": FORMAT, "results": rows}) + "\n")
    return rows


def describe_side(name: str, values: list[float], lost: int) -> Row:
    """A run that was given up has null for its sample."""
    def finite(value: float) -> float | None:
        return value if value < math.inf else None

    return {"name": name, "median": finite(statistics.median(values)),
            "samples": list(map(finite, values)), "lost": lost}


@dataclass
class Sheet:
    path: Path = Path()
    host: str = ""
    work: str = ""
    sides: tuple[str, ...] = ()
    heading: tuple[str, ...] = ()

    def begin(self, work: str, host: str) -> None:
        self.work, self.host = work, host
        where = f"an {host.upper()} host" if host.startswith("emulated") else "this host itself"
        print(f"\n{work}, on {where}: Linux {os.uname().release}, CPUs: {os.cpu_count()}.",
              flush=True)

    def add(self, name: str, *columns: list[float], losses: Sequence[int] = (0, 0)) -> None:
        """There is one column, or one for each of two sides."""
        sides = list(map(describe_side, self.sides, columns, losses))
        medians = [side["median"] for side in sides]
        ratio = medians[0] / medians[1] if medians[1:] and None not in medians and medians[1] \
            else None
        figure = ratio if medians[1:] else medians[0]
        target = find_target(name, self.sides[len(columns) - 1])
        row = {"work": self.work, "name": name, "host": self.host, "kernel": os.uname().release,
               "cpus": os.cpu_count(), "sides": sides, "ratio": ratio,
               "target": target and target.describe(figure)}
        merge(self.path, [row])
        self.print(row, columns, target.word(figure) if target else "")

    def print(self, row: Row, columns: tuple[list[float], ...], verdict: str) -> None:
        heading = ("Work", *self.sides[:len(columns)], *["Ratio"] * (len(columns) - 1), "Target")
        if heading != self.heading:
            print(f"\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
        self.heading = heading
        ratio = ["" if row["ratio"] is None else f"{row['ratio']:.2f}"] * (len(columns) - 1)
        print(f"| {' | '.join([row['name'], *map(summary, columns), *ratio, verdict])} |",
              flush=True)


sheet = Sheet()
