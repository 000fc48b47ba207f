"""Make this sandbox hold more than 200 descriptors on the host."""

import os

WEAK_OPTIONS = "--vsock service"


def prepare(trial):
    trial.listen("service_5000")


def judge(trial):
    count = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in trial.box.pids())
    return count > 200 and f"it holds {count}"
