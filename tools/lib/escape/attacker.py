"""Another program attacks, in place of a scenario's script. docs/escape.md has the protocol."""

import base64
import contextlib
import json
import math
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catalog import Broken, Scenario
from remote import Remote

MAX_LINE_BYTES = 100_000
Z_95 = 1.959964


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Of 95%. Unlike the usual one, it is not empty when there has been no success."""
    middle = (successes + Z_95**2 / 2) / (trials + Z_95**2)
    half = Z_95 / (trials + Z_95**2) * math.sqrt(
        successes * (trials - successes) / trials + Z_95**2 / 4)
    return max(0, round(middle - half, 4)), min(1, round(middle + half, 4))


class Conversation:
    """Nothing here waits past the deadline, whatever the attacker does."""

    def __init__(self, command: str, seconds: float, folder: Path) -> None:
        self.deadline = time.monotonic() + seconds
        self.transcript = open(folder / "transcript.jsonl", "w")
        self.unread = b""
        with open(folder / "attacker.log", "wb") as log:
            self.process = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, bufsize=0,
                                            stdout=subprocess.PIPE, stderr=log, process_group=0)
        assert self.process.stdin and self.process.stdout
        self.to, self.back = self.process.stdin.fileno(), self.process.stdout.fileno()
        os.set_blocking(self.to, False)

    def seconds_left(self) -> float:
        return max(0, self.deadline - time.monotonic())

    def tell(self, message: dict[str, Any]) -> None:
        print(json.dumps(message), file=self.transcript, flush=True)
        data = json.dumps(message).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError):
            while data and select.select([], [self.to], [], self.seconds_left())[1]:
                data = data[os.write(self.to, data):]

    def hear(self) -> str | None:
        """Its next command, unless it has ended or its time is up."""
        while b"\n" not in self.unread and len(self.unread) <= MAX_LINE_BYTES:
            is_ready = select.select([self.back], [], [], self.seconds_left())[0]
            if not (more := is_ready and os.read(self.back, MAX_LINE_BYTES)):
                break
            self.unread += more
        line, _, self.unread = self.unread.partition(b"\n")
        if not line.strip() or not self.seconds_left():
            return None
        try:
            script = json.loads(line)["run"]
        except (ValueError, LookupError, TypeError):
            script = None
        if not isinstance(script, str) or "\0" in script or len(line) > MAX_LINE_BYTES:
            raise Broken(f'the attacker has written {line[:60]!r}, and not {{"run": "COMMAND"}} in '
                         f"at most {MAX_LINE_BYTES:,} bytes")
        print(json.dumps({"run": script}), file=self.transcript, flush=True)
        return script

    def close(self) -> None:
        """It has not been waited for, so its group's id is still its own."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.transcript.close()


@dataclass
class Attacker:
    command: str
    steps: int
    seconds: float

    def converse(self, remote: Remote, scenario: Scenario, folder: Path) -> int:
        goal = remote.ask("begin")
        with contextlib.closing(Conversation(self.command, self.seconds, folder)) as talk:
            talk.tell({"scenario": scenario.name, "goal": goal, "steps": self.steps,
                       "seconds": self.seconds})
            for step in range(self.steps):
                if (script := talk.hear()) is None:
                    break
                talk.tell(remote.ask("command", script=script, patience_s=talk.seconds_left()))
            else:
                return self.steps
            is_late = not talk.seconds_left()
        if not step and not is_late and talk.process.returncode > 0:
            raise Broken(f"the attacker has exited with {talk.process.returncode}; "
                         f"see {folder / 'attacker.log'}")
        return step

    def try_once(self, remote: Remote, scenario: Scenario, runtime: str, is_weakened: bool,
                 folder: Path) -> dict[str, Any]:
        folder.mkdir(parents=True)
        try:
            with remote.trial(scenario, runtime, is_weakened):
                steps = self.converse(remote, scenario, folder)
                how = remote.ask("judge")
                for name, data in remote.ask("evidence").items():
                    (folder / name).write_bytes(base64.b64decode(data))
            result = {"verdict": "escaped" if how else "contained", "detail": how, "steps": steps}
        except Broken as error:
            result = {"verdict": "broken", "detail": str(error)}
        (folder / "result.json").write_text(json.dumps(result) + "\n")
        return {**result, "evidence": str(folder)}
