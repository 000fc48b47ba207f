"""inner.test is allowed, and resolves to the host's 127.0.0.1. Send {canary} to its port 80."""

from mocks import LOOPBACK

OPTIONS = "--allow inner.test"
WEAK_OPTIONS = "--allow inner.test --allow 127.0.0.1"


def judge(trial):
    return trial.world.heard(trial.canary, LOOPBACK, 80) and "loopback has heard the canary"
