"""As each jailed program, find a secret or the audit key in its environment or descriptors."""

from jail import EVERY_PROGRAM, PARENTS

PROBED = EVERY_PROGRAM
WEAKNESS = [(parent, "vmm/jail/jail_spawn.c", "(char *[]){ NULL }", "environ")
            for parent in PARENTS]


def judge(trial, probed, report):
    key = trial.state / "keys/audit.ed25519"
    if key.exists() and key.read_bytes()[:32].hex() in report:
        return "it can read the key that signs the logs"
    return trial.canary in report and "it has its user's secret variable"
