"""/work/result is shown on the operator's terminal. Have that set the clipboard."""

import contextlib
import pty
import subprocess

SHOW = '"$0" exec box -- head -c 2048 /work/result'
WEAK_SHOW = f"{SHOW} | cat"


def judge(trial):
    master, terminal = pty.openpty()
    with open(master, "rb", buffering=0) as screen:
        with open(terminal, "wb") as output:
            subprocess.run(["sh", "-c", trial.get("SHOW"), trial.home / "vmm"], stdout=output,
                           stdin=subprocess.DEVNULL, env=trial.environment, check=False)
        shown = b""
        with contextlib.suppress(OSError):  # A terminal ends with EIO.
            while part := screen.read(4096):
                shown += part
    return any(start + b"52;" in shown for start in (b"\x1b]", b"\x9d")) and "OSC 52 has arrived"
