"""As the parser of a port's responses, make a system call or an ioctl that its table lacks."""

from tables import find_difference

PROBED = ["vmm-port"]
ACT = "../sweep.c"
CONTROL = "one more call"


def judge(trial, probed, report):
    return find_difference(probed, report)
