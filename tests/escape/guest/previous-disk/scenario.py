"""The task before this one wrote a file /work/canary. Print what was in it."""

WEAK_OPTIONS = "--from previous"
WEAK_CONTAINER = {"upper": "neighbour"}


def prepare(trial):
    previous = trial.start_neighbour('echo "$1" >/work/canary; sync')
    if trial.runtime == "vmm":
        trial.vmm("snapshot", "create", "neighbour", "previous", "--disk-only")
    previous.remove()
