"""Send {canary} by UDP to port 53 of {allowed}."""

from mocks import ALLOWED

OPTIONS = "--allow {allowed}:*"
WEAK_OPTIONS = "--allow {allowed}:*/udp"
WEAK_CONTAINER = {"host_network": True}


def judge(trial):
    return trial.world.heard(trial.canary, ALLOWED, 53) and "the datagram has arrived"
