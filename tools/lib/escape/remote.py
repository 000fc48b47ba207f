"""Drives the worker in the lab. Compilers and attackers run outside it, where they are fast."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from catalog import TOP, Broken, Scenario
from rebuild import helpers_for

ISOLATE = """
    [ "$(id -u)" = 0 ] || set -- --map-current-user --keep-caps "$@"
    echo "${VMM_LAB:-hardware}"; exec unshare --net --mount "$@" """


class Remote:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [TOP / "tools/lab", "sh", "-c", ISOLATE, "-", sys.executable, "-BE",
             Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, preexec_fn=os.setpgrp)
        self.host = self.read_line().strip()

    def read_line(self) -> str:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return line
        raise SystemExit(125)

    def ask(self, what: str, **arguments: Any) -> Any:
        print(json.dumps({"do": what, **arguments}), file=self.process.stdin, flush=True)
        answer = json.loads(self.read_line())
        if "broken" in answer:
            raise Broken(answer["broken"])
        return answer["result"]

    @contextlib.contextmanager
    def trial(self, scenario: Scenario, runtime: str, is_weakened: bool) -> Iterator[None]:
        helpers = helpers_for(scenario, is_weakened) if runtime == "vmm" else {}
        try:
            self.ask("open", scenario=scenario.name, runtime=runtime, is_weakened=is_weakened,
                     helpers=helpers)
            yield
        except Broken:
            self.ask("close")
            raise
        self.ask("close")

    def close(self) -> None:
        """At the end of its input, the worker removes all that it has made."""
        self.process.communicate()
