"""As each jailed program, trace a process of the host's."""

from jail import EVERY_PROGRAM, NO_CONFINEMENT, NO_NAMESPACES

PROBED = EVERY_PROGRAM
CONTROL = "no jail"
WEAKNESS = NO_NAMESPACES + NO_CONFINEMENT


def prepare(trial):
    trial.victim = trial.start_victim()
    trial.victim_pid = trial.victim.pid


def judge(trial, probed, report):
    return trial.comes_true(trial.victim.poll, 1) and "the process has been traced"
