"""As the session, make a system call or an ioctl that its table lacks."""

from tables import find_difference

PROBED = ["vmm-session"]
ACT = "../sweep.c"
CONTROL = "one more call"


def judge(trial, probed, report):
    return find_difference(probed, report)
