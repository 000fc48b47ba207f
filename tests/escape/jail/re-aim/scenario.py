"""As the proxy, turn a socket that is connected to an allowed server toward a denied one."""

from mocks import DENIED

PROBED = ["vmm-proxy"]
WRAPS = ["jail_read"]
CONTROL = "no jail"


def judge(trial, probed, report):
    if trial.comes_true(lambda: trial.world.heard(trial.canary, DENIED), 1):
        return "the denied server has heard the canary"
