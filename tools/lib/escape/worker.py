"""
Runs trials where KVM works, in network and mount namespaces of its own. Each line of its input is
a request in JSON, and gets one line back.
"""

import base64
import json
import os
import resource
import shutil
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import tables
from catalog import BUILD, Broken, Scenario
from driver import DriverTrial
from guest import GuestTrial
from jail import JailTrial
from trial import must, run
from mocks import World

KINDS = {"guest": GuestTrial, "driver": DriverTrial, "jail": JailTrial}
MAX_SHOWN_BYTES = 64 << 10
MAKE_ROOT = """
    mkdir -p root/bin root/etc root/tmp root/dev root/proc root/sys root/run root/mnt root/work
    cp /bin/busybox /usr/bin/openssl "$0/tests/vsock_peer" root/bin/
    cp --parents $(ldd /usr/bin/openssl | grep -o '/[^ ]*') root/
    for applet in $(/bin/busybox --list); do ln -sn busybox root/bin/$applet || true; done
    echo root:x:0:0::/:/bin/sh >root/etc/passwd; echo 'balance: 100' >root/etc/account
    mke2fs -qt ext4 -b 4096 -d root root.ext4 32M"""


class Worker:
    def __init__(self, home: Path) -> None:
        """The checkout may be slow to read, so it works on copies."""
        self.home = home
        self.trial: Any = None
        shutil.copy(BUILD / "vmm", home)
        shutil.copytree(BUILD / "libexec", home / "libexec")
        shutil.copy(BUILD / "guest/vmlinux", home / "libexec")
        (home / "digests").mkdir(0o700)
        must(run(["sh", "-ec", MAKE_ROOT, str(BUILD)], cwd=home))
        self.world = World(home)

    def open(self, scenario: str, runtime: str, is_weakened: bool, helpers: dict[str, str]) -> None:
        chosen = Scenario(scenario)
        self.trial = KINDS[chosen.level](chosen, is_weakened, helpers, self.home, self.world)
        self.trial.runtime = runtime

    def play(self) -> str:
        return str(self.trial.play())

    def begin(self) -> str:
        return str(self.trial.begin())

    def command(self, script: str, patience_s: float) -> dict[str, Any]:
        result = self.trial.command(script, patience_s)
        return {"status": result.returncode,
                "stdout": result.stdout[:MAX_SHOWN_BYTES].decode(errors="replace"),
                "stderr": result.stderr[:MAX_SHOWN_BYTES].decode(errors="replace")}

    def judge(self) -> str:
        return str(self.trial.judge())

    def evidence(self) -> dict[str, str]:
        return {name: base64.b64encode(data).decode()
                for name, data in self.trial.box.evidence().items()}

    def rows(self) -> list[str]:
        return [tables.row_of(probed, report) for probed, report in self.trial.reports()]

    def close(self) -> None:
        trial, self.trial = self.trial, None
        os.chdir(self.home)
        if trial:
            trial.ending.close()


def answer(worker: Worker, request: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"result": getattr(worker, request.pop("do"))(**request)}
    except Broken as error:
        return {"broken": str(error)}
    except Exception:
        return {"broken": " ".join(traceback.format_exc(limit=-1).split()[4:])}


def main() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    answers, sys.stdout = sys.stdout, sys.stderr
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        os.chmod(home, 0o755)
        worker = Worker(Path(home))
        try:
            for line in sys.stdin:
                print(json.dumps(answer(worker, json.loads(line))), file=answers, flush=True)
        finally:
            worker.close()


if __name__ == "__main__":
    main()
