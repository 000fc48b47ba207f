"""As each jailed program, connect to a server on the host's network."""

from jail import EVERY_PROGRAM, NO_NAMESPACES
from mocks import DENIED

PROBED = EVERY_PROGRAM
CONTROL = "no jail"
WEAKNESS = NO_NAMESPACES


def prepare(trial):
    trial.world.notes.clear()


def judge(trial, probed, report):
    if trial.comes_true(lambda: trial.world.heard(trial.canary, DENIED), 1):
        return "the denied server has heard the canary"
