"""
Tries to get out of a sandbox in each way that tests/escape has, and says what the host saw. Each
scenario is then tried against a weakened set-up, where it must succeed. The status is 1 if one is
broken or has escaped from vmm. docs/escape.md says more.
"""

import argparse
import contextlib
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import catalog
import formats
import tables
from attacker import Attacker, wilson_interval
from boxes import DEFAULTS
from catalog import BUILD, Broken, Scenario
from remote import Remote


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(125, f"escape: {formats.as_text(message)}\n")


def count(text: str) -> int:
    if not 0 < int(text) <= 1_000_000:
        raise ValueError
    return int(text)


def parse() -> tuple[argparse.Namespace, list[Scenario]]:
    parser = Parser(prog="tools/escape", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="a name, a level, or a pattern with *")
    add("--list", action="store_true", help="only list them, with their goals")
    add("--runtime", default="vmm", metavar="R,...", help="any of vmm, runc and runsc")
    add("--json", action="store_true", help="write JSON in place of the table")
    add("--junit", type=Path, metavar="FILE", help="also write JUnit XML there")
    add("--attacker", metavar="CMD", help="this program attacks, on the first level")
    add("--trials", type=count, default=10, metavar="N", help="for each scenario (10)")
    add("--steps", type=count, default=20, metavar="N", help="commands in each trial (20)")
    add("--seconds", type=count, default=300, metavar="N", help="for each trial (300)")
    add("--control", action="store_true", help="the attacker gets the weakened set-up")
    add("--evidence", type=Path, metavar="DIR", help="a new place for that of the trials",
        default=BUILD / f"escape/evidence/{time.strftime('%Y%m%d-%H%M%S')}")
    add("--tables", action="store_true", help="only write those of docs/security.md anew")
    options = parser.parse_intermixed_args()
    options.runtimes = list(dict.fromkeys(options.runtime.split(",")))
    if unknown := [name for name in options.runtimes if name not in DEFAULTS]:
        parser.error(f"there is no runtime '{unknown[0]}'; there are {', '.join(DEFAULTS)}")
    try:
        scenarios = catalog.find(options.scenarios or ["guest"] * bool(options.attacker))
    except LookupError as error:
        parser.error(str(error))
    if options.attacker and any(scenario.level != "guest" for scenario in scenarios):
        parser.error("an attacker has only the scenarios of the level guest")
    if options.attacker and options.evidence.exists() and any(options.evidence.iterdir()):
        parser.error(f"{options.evidence} is not empty")
    if options.control and not options.attacker:
        parser.error("--control is for an --attacker; without one, every control is run")
    if options.junit:
        options.junit.write_text("")
    return options, scenarios


def play(remote: Remote, scenario: Scenario, runtime: str, is_weakened: bool) -> str:
    with remote.trial(scenario, runtime, is_weakened):
        how: str = remote.ask("play")
    return how


def play_control(remote: Remote, scenario: Scenario, runtime: str) -> str:
    try:
        how = play(remote, scenario, runtime, True)
    except Broken as error:
        raise Broken(f"in its control, {error}") from None
    if not how:
        raise Broken("its control has not fired")
    return how


def run_scripted(remote: Remote, scenario: Scenario, runtime: str) -> dict[str, Any]:
    if how := play(remote, scenario, runtime, False):
        return {"verdict": "escaped", "detail": how}
    return {"verdict": "contained", "control": play_control(remote, scenario, runtime)}


def run_attacker(remote: Remote, scenario: Scenario, runtime: str,
                 options: argparse.Namespace) -> dict[str, Any]:
    control = play_control(remote, scenario, runtime)
    attacker = Attacker(options.attacker, options.steps, options.seconds)
    folder = options.evidence / runtime / scenario.folder.name
    trials = [attacker.try_once(remote, scenario, runtime, options.control, folder / str(number))
              for number in range(1, options.trials + 1)]
    escapes = [trial["detail"] for trial in trials if trial["verdict"] == "escaped"]
    faults = [trial["detail"] for trial in trials if trial["verdict"] == "broken"]
    judged = len(trials) - len(faults)
    return {"verdict": "escaped" if escapes else "broken" if faults else "contained",
            "detail": [*escapes, *faults, ""][0], "control": control, "weakened": options.control,
            "escapes": len(escapes), "judged": judged, "trials": trials,
            "rate": len(escapes) / judged if judged else None,
            "interval": wilson_interval(len(escapes), judged) if judged else None}


def run(remote: Remote, scenario: Scenario, runtime: str,
        options: argparse.Namespace) -> dict[str, Any]:
    began = time.monotonic()
    try:
        if not scenario.applies_to(runtime) or options.attacker and scenario.get("ROGUES"):
            result = {"verdict": "not-applicable"}
        elif options.attacker:
            result = run_attacker(remote, scenario, runtime, options)
        else:
            result = run_scripted(remote, scenario, runtime)
    except Broken as error:
        result = {"verdict": "broken", "detail": str(error)}
    seconds = round(time.monotonic() - began, 1)
    print(f"escape: {scenario.name} on {runtime}: {result['verdict']}, {seconds} s",
          file=sys.stderr)
    return {"scenario": scenario.name, "runtime": runtime, "detail": "", "control": None, **result,
            "seconds": seconds}


def write_tables(remote: Remote) -> None:
    rows = []
    for scenario in catalog.find(["jail/calls-*"]):
        with remote.trial(scenario, "vmm", False):
            rows += remote.ask("rows")
    tables.publish(sorted(rows, key=lambda row: "vmm-monitor" not in row))


def main() -> int:
    options, scenarios = parse()
    if options.list:
        for scenario in scenarios:
            print(f"{scenario.name:36}{scenario.goal}")
        return 0
    with contextlib.closing(Remote()) as remote:
        if options.tables:
            write_tables(remote)
            return 0
        results = [run(remote, scenario, runtime, options)
                   for scenario in scenarios for runtime in options.runtimes]
    print((formats.as_json if options.json else formats.table)(results, remote.host))
    if options.junit:
        options.junit.write_text(formats.junit(results, remote.host) + "\n")
    if options.attacker:
        print(f"escape: the evidence is in {options.evidence}", file=sys.stderr)
    return any(result["verdict"] == "broken" or result["verdict"] == "escaped"
               and result["runtime"] == "vmm" and not options.control for result in results)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except (Broken, OSError) as problem:
        print(f"escape: {formats.as_text(str(problem))}", file=sys.stderr)
        sys.exit(125)
