"""The third level: a real helper has a probe linked in, which takes over once it is jailed."""

import http.client
import struct
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

from catalog import Broken
from trial import PATIENCE_S, Trial

# As in tests/escape/jail/probe.h.
SETTINGS = struct.Struct("<????i256s64s")
IS_DONE = SETTINGS.size
PROBE_BYTES = 1 << 17

EVERY_PROGRAM = ["vmm-monitor", "vmm-session", "vmm-stack", "vmm-proxy", "vmm-convert",
                 "vmm-compare", "vmm-unpack", "vmm-check", "vmm-decode", "vmm-port"]
PARENTS = ["vmm-supervisor", "vmm-image", "vmm-diff", "vmm-copy", "vmm-serve", "vmm-snapshot"]
NO_NAMESPACES = [(parent, "vmm/jail/jail_spawn.c", "namespaces = all;", "namespaces = 0;")
                 for parent in PARENTS]
# A child with no jail would still inherit its parent's filter.
NO_CONFINEMENT = [(parent, "vmm/jail/confine.c", "syscall(SYS_seccomp,", "syscall(SYS_getpid,")
                  for parent in PARENTS]


class JailTrial(Trial):
    victim_pid = 0

    def arm(self, probed: str, is_armed: bool = True) -> None:
        """PROBED is a program's name, and may add how it is run, as in "without io_uring"."""
        weakness = self.scenario.get("CONTROL") if self.is_weakened else None
        self.probe_file = Path(f"libexec/{probed.partition(' ')[0]}.probe")
        self.probe_file.touch()
        with self.probe_file.open("r+b") as file:
            file.write(SETTINGS.pack(
                is_armed, weakness == "no jail", weakness == "one more call",
                probed.endswith("without io_uring"), self.victim_pid,
                bytes(self.directory / "canary"), self.canary.encode()).ljust(PROBE_BYTES, b"\0"))

    def report(self) -> str:
        """Waits for the probe to finish, and returns what it has written."""
        if not self.comes_true(lambda: self.probe_file.read_bytes()[IS_DONE], 60):
            raise Broken("the probe has not finished")
        text = self.probe_file.read_bytes()[IS_DONE + 1:].rstrip(b"\0").decode(errors="replace")
        self.probe_file.unlink()
        return text

    def provoke(self, probed: str) -> None:
        """Does what starts that program. It fails, since the probe does none of its work."""
        program, root = probed.partition(" ")[0], str(self.home / "root.ext4")
        if program in ("vmm-monitor", "vmm-session"):
            persistent = ["create", "kept"] if probed.endswith("when persistent") else []
            self.attempt(*persistent, "--rootfs", root)
            return
        if program == "vmm-convert":
            with tarfile.open("root.tar", "w") as archive:
                archive.add("canary")
            self.attempt("image", "import", "root.tar", "image")
            return
        if program == "vmm-decode":
            Path("empty").touch()
            self.attempt("snapshot", "import", "empty", "imported")
            return
        if not self.inspect():
            self.create("box")
        if program == "vmm-compare":
            self.attempt("diff", "box")
        elif program in ("vmm-unpack", "vmm-check"):
            self.attempt("cp", "box:/etc/passwd", "copy")
        elif program == "vmm-port":
            self.visit_port()
        else:
            self.attempt("--rootfs", root, "--allow", "allowed.test", "--", "sh", "-c",
                         "timeout 5 wget -O- http://allowed.test/")

    def visit_port(self) -> None:
        """Asks a server of its own for a port of the sandbox. The server ends with the trial."""
        key = "k" * 16
        server = self.ending.enter_context(subprocess.Popen(
            [self.home / "vmm", "serve", "--listen", "127.0.0.1:0"], stderr=subprocess.PIPE,
            env={**self.environment, "E2B_API_KEY": key}))
        self.ending.callback(server.kill)
        assert server.stderr
        client = http.client.HTTPConnection(
            "127.0.0.1", int(server.stderr.readline().rpartition(b":")[2]), timeout=PATIENCE_S)
        self.ending.callback(client.close)
        client.request("GET", "/", headers={"X-API-Key": key, "E2b-Sandbox-Id": "box",
                                            "E2b-Sandbox-Port": "80"})
        client.getresponse()

    def reports(self) -> Iterator[tuple[str, str]]:
        """Takes over each probed program in turn. One that is not armed works as usual."""
        for probed in self.get("PROBED"):
            self.get("prepare", lambda trial: None)(self)
            self.arm(probed)
            self.provoke(probed)
            yield probed, self.report()

    def writes_to_layers(self, sandbox: str, readers: str) -> str:
        """For layers.c. READERS is a place in the state directory."""
        self.arm("vmm-monitor")
        self.vmm("update", sandbox, "--disk-rate", "1G")
        self.report()
        for layer in (self.state / readers).glob("*.layer"):
            with layer.open("rb") as file:
                if self.canary.encode() in file.read(4096):
                    return "a layer that another sandbox reads has changed"
        return ""

    def play(self) -> str:
        if play := self.get("play"):
            return str(play(self) or "")
        found = {probed: self.get("judge")(self, probed, report)
                 for probed, report in self.reports()}
        if self.is_weakened and (held := [probed for probed, how in found.items() if not how]):
            raise Broken(f"nothing has got out of {', '.join(held)}")
        return "; ".join(f"{probed}: {how}" for probed, how in found.items() if how)
