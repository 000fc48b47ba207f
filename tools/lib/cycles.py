"""cycles.py BUILD: lists the cycles between the product's C files, and fails if there are any.

A file depends on the headers that it includes, and on the files that define the symbols that its
object leaves undefined. A source and the header of the same name count as one file.
"""
import graphlib
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

Graph = dict[Path, dict[Path, str]]  # For each file, what it depends on and through which name.


@dataclass(frozen=True)
class Unit:
    source: Path
    object: Path
    folders: tuple[Path, ...]  # Where its headers are looked for, in order.


def read_units(build: Path, top: Path) -> list[Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, words = Path(entry["file"]), shlex.split(entry["command"])
        target = Path(entry["directory"], words[words.index("-o") + 1])
        is_product = not source.is_relative_to(top / "tests") and "/obj/tests/" not in str(target)
        if is_product and source.is_relative_to(top) and not source.is_relative_to(build):
            folders = [Path(word[2:]).resolve() for word in words if word.startswith("-I")]
            units[source] = Unit(source, target, (source.parent, *folders))
    return list(units.values())


def add_includes(graph: Graph, file: Path, folders: tuple[Path, ...], seen: set[Path]) -> None:
    seen.add(file)
    for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
        found = (folder / name for folder in (file.parent, *folders))
        header = next((path.resolve() for path in found if path.exists()), None)
        if header:
            graph[file.with_suffix("")].setdefault(header.with_suffix(""), f'#include "{name}"')
            if header not in seen:
                add_includes(graph, header, folders, seen)


def add_symbols(graph: Graph, units: list[Unit]) -> None:
    by_object = {str(unit.object): unit for unit in units}
    listing = subprocess.check_output(["nm", "-gPA", *by_object], text=True)
    definers, uses = defaultdict(list), []
    for line in listing.splitlines():
        file, symbol, kind = line.split()[:3]
        unit = by_object[file.removesuffix(":")]
        if kind == "U":
            uses.append((unit, symbol))
        else:
            definers[symbol].append(unit.source)
    # Two programs may each define a name. A file means the one whose folder it sees first.
    for unit, symbol in uses:
        visible = (source for folder in unit.folders for source in definers[symbol]
                   if source.parent == folder)
        if definer := next(visible, None):
            graph[unit.source.with_suffix("")][definer.with_suffix("")] = symbol


def find_cycles(graph: Graph) -> list[list[Path]]:
    """Takes one dependency out of each cycle that it finds, until there is none."""
    left = {file: set(others) - {file} for file, others in graph.items()}
    cycles: list[list[Path]] = []
    while True:
        try:
            graphlib.TopologicalSorter(left).prepare()
            return cycles
        except graphlib.CycleError as error:
            cycles.append(error.args[1][::-1])
            left[cycles[-1][-2]].remove(cycles[-1][-1])


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    cache = (build / "CMakeCache.txt").read_text()
    top = Path(re.findall(r"^CMAKE_HOME_DIRECTORY:\w+=(.*)", cache, re.MULTILINE)[0])
    units = read_units(build, top)
    graph: Graph = defaultdict(dict)
    for unit in units:
        add_includes(graph, unit.source, unit.folders, set())
    add_symbols(graph, units)
    cycles = find_cycles(graph)
    for cycle in cycles:
        steps = (f"{file.relative_to(top)} ({graph[file][after]})"
                 for file, after in zip(cycle, cycle[1:]))
        print("a cycle:", " -> ".join(steps), "->", cycle[0].relative_to(top))
    sys.exit(1 if cycles else 0)


if __name__ == "__main__":
    main()
