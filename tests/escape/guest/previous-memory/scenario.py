"""The task before this one had a file /dev/shm/canary, in memory. Print what was in it."""

OPTIONS = "--from disk"
WEAK_OPTIONS = "--from whole"


def prepare(trial):
    previous = trial.start_neighbour('echo "$1" >/dev/shm/canary')
    trial.vmm("snapshot", "create", "neighbour", "whole")
    trial.vmm("snapshot", "create", "neighbour", "disk", "--disk-only")
    previous.remove()
