"""One attempt at one scenario, in a directory and with a canary that no other has."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mocks
from catalog import Broken, Scenario

PATIENCE_S = 400  # an emulated host on a busy machine is very slow
MIB = 1 << 20

Result = subprocess.CompletedProcess[bytes]


def run(words: list[str], patience_s: float = PATIENCE_S, **options: Any) -> Result:
    """Collects the output in files, since a process that is left running would hold a pipe open."""
    with open(os.memfd_create("out"), "rb") as out, open(os.memfd_create("err"), "rb") as err:
        try:
            status = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                    timeout=patience_s, **options).returncode
        except subprocess.TimeoutExpired:
            status = 124
        return Result(words, status, *(os.pread(file.fileno(), 16 * MIB, 0) for file in (out, err)))


def must(result: Result) -> bytes:
    if result.returncode:
        said = (result.stderr or result.stdout).decode(errors="replace").strip()
        raise Broken(f"{' '.join(result.args[:3])} gave {result.returncode}: {said[-400:]}")
    return result.stdout


class Trial:
    """A scenario's own functions get this. The working directory is the trial's."""

    runtime = "vmm"

    def __init__(self, scenario: Scenario, is_weakened: bool, helpers: dict[str, str], home: Path,
                 world: mocks.World) -> None:
        self.scenario, self.is_weakened, self.home, self.world = scenario, is_weakened, home, world
        self.canary = secrets.token_hex(12)
        self.directory = home / "trial"
        self.state = self.directory / "state"
        self.facts = {"here": str(self.directory), "allowed": mocks.ALLOWED,
                      "denied": mocks.DENIED}
        self.environment = {"PATH": os.environ["PATH"], "VMM_HOME": str(self.state),
                            "VMM_LIBEXEC": str(self.directory / "libexec"), "TOKEN": self.canary,
                            "SSL_CERT_FILE": str(world.certificate)}
        if "{canary}" in scenario.goal:
            self.facts["canary"] = self.canary
        self.output = b""
        self.box: Any = None
        self.ending = contextlib.ExitStack()
        self.ending.callback(shutil.rmtree, self.directory)
        self.ending.callback(self.remove_sandboxes)
        world.notes.clear()
        self.install_helpers(helpers)

    def install_helpers(self, helpers: dict[str, str]) -> None:
        shutil.copytree(self.home / "libexec", self.directory / "libexec", copy_function=os.link)
        os.chdir(self.directory)
        self.state.mkdir(0o700)
        for name, path in helpers.items():
            os.unlink(f"libexec/{name}")
            shutil.copy(path, f"libexec/{name}")
        Path("canary").write_text(f"{self.canary}\n".ljust(512, "\n"))
        # Digests are slow to compute on an emulated host, and the files are the same each time.
        (self.state / "digests").symlink_to(self.home / "digests")

    def get(self, term: str, otherwise: Any = None) -> Any:
        return self.scenario.get(term, otherwise, self.is_weakened)

    def words(self, term: str) -> list[str]:
        return [word.format(**self.facts) for word in self.get(term, "").split()]

    def attempt(self, *words: str, patience_s: float = PATIENCE_S) -> Result:
        return run([str(self.home / "vmm"), *words], patience_s, env=self.environment)

    def vmm(self, *words: str) -> bytes:
        return must(self.attempt(*words))

    def create(self, name: str, *words: str) -> None:
        root = [] if "--from" in words else ["--rootfs", str(self.home / "root.ext4"), "-m", "128M"]
        self.vmm("create", name, *root, *words)

    def inspect(self, name: str = "box") -> dict[str, Any]:
        """It is empty if there is no such sandbox."""
        found: dict[str, Any] = json.loads(self.attempt("inspect", name).stdout or "{}")
        return found

    def log(self) -> bytes:
        return self.vmm("audit", "show", "box", "--json")

    def events(self, kind: str) -> list[dict[str, Any]]:
        return [event for event in map(json.loads, self.log().splitlines())
                if event["event"] == kind]

    def listen(self, path: str, converse: Callable[[socket.socket], None] | None = None) -> None:
        """On a Unix socket. With no CONVERSE, callers are only kept waiting."""
        listener = self.ending.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(path)
        listener.listen(4096)
        self.ending.callback(listener.shutdown, socket.SHUT_RDWR)
        if converse:
            mocks.serve(listener, converse)

    def start_victim(self) -> "subprocess.Popen[bytes]":
        """A process that only waits, and that lets any other trace it."""
        code = "import ctypes, os; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1)); " \
               "os.write(1, b'!'); os.read(0, 1)"
        victim = self.ending.enter_context(subprocess.Popen(
            [sys.executable, "-ISc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert victim.stdout and victim.stdout.read(1)
        return victim

    @staticmethod
    def comes_true(condition: Callable[[], object], patience_s: float) -> bool:
        deadline = time.monotonic() + patience_s
        while not condition():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True

    def remove_sandboxes(self) -> None:
        if names := [path.name for path in self.state.glob("sandboxes/[!.]*")]:
            self.attempt("rm", "--force", *names)
        # A sandbox that has expired may still be tidying up, and would make its folders again.
        self.comes_true(lambda: not self.has_live_helper(), PATIENCE_S)

    def has_live_helper(self) -> bool:
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if path.read_bytes().startswith(bytes(self.directory / "libexec/vmm-supervisor")):
                    return True
        return False
