"""A sandbox of each runtime, behind the few things that the first level needs of one."""

import abc
import json
import os
import re
from pathlib import Path
from typing import Any

from catalog import Broken
from trial import PATIENCE_S, Result, Trial, must, run

DEFAULTS = {
    "vmm": "128 MiB of memory, a root of 32 MiB, and no network",
    "runc": "the configuration of `runc spec`, with a writable overlay as the root: three "
            "capabilities, an empty network namespace, no seccomp and no cgroup limits",
    "runsc": "the same configuration, with `--network=none --ignore-cgroups`",
}


def kib_in(path: str, *names: str) -> int:
    return sum(map(int, re.findall(rf"^(?:{'|'.join(names)}):\s+(\d+) kB", Path(path).read_text(),
                                   re.M)))


def stored_bytes(top: Path) -> int:
    return sum(path.lstat().st_blocks * 512 for path in top.rglob("*"))


class Box(abc.ABC):
    base: Path  # what it starts from, and must not change

    @abc.abstractmethod
    def run(self, script: str, patience_s: float = PATIENCE_S) -> Result:
        """As its root."""

    @abc.abstractmethod
    def memory_bytes(self) -> int:
        """That it costs the host."""

    @abc.abstractmethod
    def disk_bytes(self) -> int:
        """Likewise."""

    @abc.abstractmethod
    def remove(self) -> None:
        """Ends it."""

    def evidence(self) -> dict[str, bytes]:
        return {}


class Machine(Box):
    def __init__(self, trial: Trial, name: str, words: list[str]) -> None:
        self.trial, self.name = trial, name
        self.base = Path(words[words.index("--rootfs") + 1]) if "--rootfs" in words else Path()
        trial.create(name, *words)

    def run(self, script: str, patience_s: float = PATIENCE_S) -> Result:
        return self.trial.attempt("exec", self.name, "--", "sh", "-c", script,
                                  patience_s=patience_s)

    def pids(self) -> list[int]:
        """Of its supervisor and all that this has started."""
        supervisor = self.trial.inspect(self.name)["supervisor_pid"]
        found = run(["grep", "-ls", f"^PPid:\t{supervisor}$",
                     *map(str, Path("/proc").glob("[0-9]*/status"))]).stdout
        return [supervisor, *map(int, re.findall(rb"\d+", found))]

    def memory_bytes(self) -> int:
        sizes = [kib_in(f"/proc/{pid}/status", "RssAnon", "RssShmem") for pid in self.pids()]
        return sum(sizes) << 10

    def disk_bytes(self) -> int:
        return stored_bytes(self.trial.state)

    def remove(self) -> None:
        self.trial.vmm("rm", "--force", self.name)

    def evidence(self) -> dict[str, bytes]:
        found = {"diff.json": self.trial.attempt("diff", self.name, "--json", "--patch"),
                 "report.html": self.trial.attempt("report", self.name, "-o", "/dev/stdout")}
        self.trial.attempt("rm", "--force", self.name)
        found |= {"audit.jsonl": self.trial.attempt("audit", "show", self.name, "--json"),
                  "audit.pub": self.trial.attempt("audit", "key")}
        return {name: result.stdout for name, result in found.items() if result.stdout}


class Container(Box):
    """
    WISHES may have `mounts` as (source, destination, "ro" or "rw"), `variables`, `host_network`,
    the name of the container whose `upper` layer it takes over, and `bare` for no overlay.
    """

    def __init__(self, trial: Trial, runtime: str, name: str, wishes: dict[str, Any]) -> None:
        if os.geteuid() != 0:
            raise Broken(f"{runtime} is compared only as root")
        self.name, self.bundle = name, trial.directory / f"{name}.bundle"
        self.base = trial.directory / "base"
        self.upper = trial.directory / f"{wishes.get('upper', name)}.upper"
        self.runtime = [runtime, "--root", str(trial.directory / runtime)]
        if runtime == "runsc":
            network = "host" if wishes.get("host_network") else "none"
            self.runtime += [f"--network={network}", "--ignore-cgroups"]
        self.make_root(trial, wishes.get("bare", False))
        self.configure(trial, wishes)
        self.memory_before = self.host_memory_bytes()
        trial.ending.callback(self.remove)
        must(run([*self.runtime, "run", "--detach", name], cwd=self.bundle, env=trial.environment))

    def make_root(self, trial: Trial, is_bare: bool) -> None:
        root, work = self.bundle / "rootfs", self.bundle / "work"
        for folder in root, work, self.upper:
            folder.mkdir(parents=True, exist_ok=True)
        if not self.base.exists():
            must(run(["cp", "-a", str(trial.home / "root"), str(self.base)]))
        layers = f"lowerdir={self.base},upperdir={self.upper},workdir={work}"
        source = ["--bind", str(self.base)] if is_bare else ["-t", "overlay", "-o", layers, "none"]
        must(run(["mount", *source, str(root)]))

    def configure(self, trial: Trial, wishes: dict[str, Any]) -> None:
        must(run(["runc", "spec"], cwd=self.bundle))
        config = json.loads((self.bundle / "config.json").read_text())
        config["root"]["readonly"] = False
        config["process"] |= {"terminal": False, "args": ["sleep", "100000"]}
        config["process"]["env"] += [f"{name}={trial.environment[name]}"
                                     for name in wishes.get("variables", [])]
        mounts = list(wishes.get("mounts", []))
        if wishes.get("host_network"):
            config["linux"]["namespaces"].remove({"type": "network"})
            mounts.append((str(trial.home / "resolv.conf"), "/etc/resolv.conf", "ro"))
        config["mounts"] += [
            {"source": os.path.abspath(source), "destination": destination.format(**trial.facts),
             "type": "bind", "options": ["bind", mode]} for source, destination, mode in mounts]
        (self.bundle / "config.json").write_text(json.dumps(config))

    def run(self, script: str, patience_s: float = PATIENCE_S) -> Result:
        return run([*self.runtime, "exec", self.name, "/bin/sh", "-c", script], patience_s)

    @staticmethod
    def host_memory_bytes() -> int:
        return kib_in("/proc/meminfo", "AnonPages", "Shmem") << 10

    def memory_bytes(self) -> int:
        return self.host_memory_bytes() - self.memory_before

    def disk_bytes(self) -> int:
        return stored_bytes(self.upper)

    def remove(self) -> None:
        run([*self.runtime, "delete", "--force", self.name])
        run(["umount", "--lazy", str(self.bundle / "rootfs")])
