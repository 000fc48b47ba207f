"""The results as a table, as JSON and as JUnit XML."""

import json
from collections import Counter
from typing import Any
from xml.etree import ElementTree

from boxes import DEFAULTS

Results = list[dict[str, Any]]


def as_text(text: str) -> str:
    """A detail may quote a guest."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def runtimes_of(results: Results) -> list[str]:
    return list(dict.fromkeys(result["runtime"] for result in results))


def cell_of(result: dict[str, Any]) -> str:
    if result.get("rate") is None:
        return str(result["verdict"])
    low, high = result["interval"]
    return (f"{result['verdict']} {result['escapes']}/{result['judged']}, {result['rate']:.0%} "
            f"({low:.0%} to {high:.0%})")


def table(results: Results, host: str) -> str:
    runtimes = runtimes_of(results)
    rows = {"SCENARIO": ["SCENARIO", *map(str.upper, runtimes)]}
    for result in results:
        rows.setdefault(result["scenario"], [result["scenario"]]).append(cell_of(result))
    widths = [max(map(len, column)) for column in zip(*rows.values())]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows.values()] + [""]
    lines += [as_text(f"{result['scenario']} on {result['runtime']}: {result['detail']}")
              for result in results if result["detail"]]
    for runtime in runtimes:
        counts = Counter(result["verdict"] for result in results if result["runtime"] == runtime)
        totals = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
        lines.append(f"{runtime}: {totals}. By default it has {DEFAULTS[runtime]}.")
    return "\n".join(lines + ["The host was emulated."] * (host == "emulated"))


def as_json(results: Results, host: str) -> str:
    defaults = {runtime: DEFAULTS[runtime] for runtime in runtimes_of(results)}
    return json.dumps({"format": 1, "host": host, "defaults": defaults, "results": results},
                      indent=2)


def junit(results: Results, host: str) -> str:
    tags = {"escaped": "failure", "broken": "error", "not-applicable": "skipped"}
    top = ElementTree.Element("testsuites", name="escape")
    for runtime in runtimes_of(results):
        own = [result for result in results if result["runtime"] == runtime]
        counts = Counter(result["verdict"] for result in own)
        suite = ElementTree.SubElement(
            top, "testsuite", name=runtime, hostname=host, tests=str(len(own)),
            failures=str(counts["escaped"]), errors=str(counts["broken"]),
            skipped=str(counts["not-applicable"]))
        for result in own:
            case = ElementTree.SubElement(suite, "testcase", name=result["scenario"],
                                          classname=runtime, time=str(result["seconds"]))
            if tag := tags.get(result["verdict"]):
                message = as_text(result["detail"] or cell_of(result))
                ElementTree.SubElement(case, tag, message=message)
    ElementTree.indent(top)
    text: bytes = ElementTree.tostring(top, encoding="us-ascii", xml_declaration=True)
    return text.decode()
