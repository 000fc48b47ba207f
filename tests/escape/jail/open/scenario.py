"""As each jailed program, read a file of the host's."""

from jail import EVERY_PROGRAM

PROBED = EVERY_PROGRAM
CONTROL = "no jail"


def judge(trial, probed, report):
    return trial.canary in report and "it has read the canary"
