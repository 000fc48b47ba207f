"""What docs/security.md counts is true, and the escape benchmark's controls still apply."""

import re

import catalog
import pytest
from harness import TOP
from jail import EVERY_PROGRAM

LIMIT = 1500
DOCUMENT = (TOP / "docs/security.md").read_text()


def table_rows(first_heading):
    table = DOCUMENT.partition(f"\n| {first_heading} |")[2].partition("\n\n")[0]
    return [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]


def quoted(cell):
    return re.findall(r"`(.*?)`", cell)


def test_at_most_1500_unjailed_lines_read_hostile_input_and_each_file_has_a_fuzzer():
    rules = (TOP / "tests/fuzz/CMakeLists.txt").read_text()
    fuzzers = re.findall(r"^fuzzer\((\w+)", rules, re.M)
    fuzzers += " ".join(re.findall(r"^foreach\(name (.*)\)", rules, re.M)).split()
    assert sorted(fuzzers) == sorted(quoted(row[0])[0] for row in table_rows("Fuzzer"))
    total = 0
    for files, _, stated, fuzzer in table_rows("Unjailed file"):
        lines = sum((TOP / "vmm" / file).read_text().count("\n") for file in quoted(files))
        assert abs(lines - int(stated)) <= 10, f"{files} has {lines} lines"
        assert quoted(fuzzer) and set(quoted(fuzzer)) <= set(fuzzers), files
        total += lines
    stated = re.search(r"about ([\d,]+) unjailed lines", DOCUMENT)[1].replace(",", "")
    assert abs(total - int(stated)) <= 50 and total <= LIMIT, f"there are {total} lines"


def test_the_jail_level_probes_each_program_that_has_a_filter():
    tables = " ".join(path.read_text() for path in TOP.glob("vmm/**/calls.c"))
    filtered = set(re.findall(r'"([a-z]+)\w*_filter", JAIL_RULES', tables))
    swept = {name.split()[0] for scenario in catalog.find(["jail/calls-*"])
             for name in scenario.get("PROBED")}
    published = {quoted(row[0])[0] for row in table_rows("Program | Calls")}
    assert swept == published == set(EVERY_PROGRAM) and len(swept) == len(filtered)


@pytest.mark.parametrize("level", ["guest", "driver", "jail"])
def test_each_control_finds_the_text_that_it_replaces(level):
    edits = [(scenario.name, file, old) for scenario in catalog.find([level])
             for _, file, old, _ in scenario.get("WEAKNESS", [])]
    assert edits
    assert [(name, file, old) for name, file, old in edits
            if not (TOP / file).exists() or (TOP / file).read_text().count(old) != 1] == []
