"""
Makes the helpers that a trial has in place of the real ones: with a defence cut out of the source,
for a control, or with a probe linked in. The product has no switch for either.
"""

import functools
import hashlib
import json
import shlex
import subprocess
from pathlib import Path

from catalog import BUILD, SCENARIOS, TOP, Broken, Scenario

STOCK = BUILD / "escape"
PROBE_WRAPS = ["jail_isolate", "jail_load_filter"]

# The program, its source file, text that is there once, and what takes its place.
Edit = tuple[str, str, str, str]


@functools.cache
def compile_commands() -> dict[Path, tuple[Path, list[str]]]:
    return {Path(item["file"]): (Path(item["directory"]), shlex.split(item["command"]))
            for item in json.loads((BUILD / "compile_commands.json").read_text())}


def object_of(source: Path) -> str:
    directory, words = compile_commands()[source]
    return str(directory / words[words.index("-o") + 1])


def call(words: list[str], directory: Path) -> None:
    result = subprocess.run(words, cwd=directory, capture_output=True, text=True)
    if result.returncode:
        raise Broken(f"it does not build: {result.stderr.strip()}")


def compile_edited(source: Path, edits: list[Edit], folder: Path) -> str:
    text = source.read_text()
    for _, file, old, new in edits:
        if TOP / file == source and text.count(old) != 1:
            raise Broken(f"its control needs this once in {file}: {old}")
        text = text.replace(old, new) if TOP / file == source else text
    copy = folder / source.name
    copy.write_text(text)
    directory, words = compile_commands()[source]
    call([*words[:words.index("-o")], "-w", "-g0", f"-I{source.parent}", "-o", f"{copy}.o", "-c",
          str(copy)], directory)
    return f"{copy}.o"


def rebuild(program: str, edits: list[Edit], probes: list[Path], wraps: list[str]) -> Path:
    objects = [object_of(source) for source in probes]
    parts = [BUILD / "libexec" / program, *map(Path, objects)]
    stamps = [path.stat().st_mtime_ns for path in parts]
    recipe = repr([program, edits, objects, wraps, stamps]).encode()
    made = STOCK / hashlib.sha256(recipe).hexdigest()[:16] / program
    if made.exists():
        return made
    made.parent.mkdir(parents=True, exist_ok=True)
    sources = sorted({TOP / edit[1] for edit in edits})
    objects += [compile_edited(source, edits, made.parent) for source in sources]
    (link,) = BUILD.glob(f"obj/**/CMakeFiles/{program}.dir/link.txt")
    directory, replaced = link.parents[2], list(map(object_of, sources))
    words = [word for word in shlex.split(link.read_text())
             if str(directory / word) not in replaced]
    words[words.index("-o") + 1] = str(made)
    # What comes before the libraries is taken in place of their own.
    call([words[0], "-s", *objects, *(f"-Wl,--wrap={name}" for name in wraps), *words[1:]],
         directory)
    return made


def helpers_for(scenario: Scenario, is_weakened: bool) -> dict[str, str]:
    """The path of each, by the name of the helper that it stands in for."""
    edits: list[Edit] = scenario.get("WEAKNESS", []) if is_weakened else []
    probed = {name.partition(" ")[0] for name in scenario.get("PROBED", [])}
    helpers = {name: str(BUILD / "tests" / rogue)
               for name, rogue in scenario.get("ROGUES", {}).items()}
    for program in probed | {edit[0] for edit in edits}:
        probes, wraps = [], []
        if program in probed:
            probes = [SCENARIOS / "jail/probe.c", scenario.folder / scenario.get("ACT", "act.c")]
            wraps = PROBE_WRAPS + scenario.get("WRAPS", [])
        if program in probed and program == "vmm-monitor":
            probes.append(SCENARIOS / "jail/ring.c")
            wraps.append("io_open_uring")
        helpers[program] = str(rebuild(program, [edit for edit in edits if edit[0] == program],
                                       [path.resolve() for path in probes], wraps))
    return helpers
