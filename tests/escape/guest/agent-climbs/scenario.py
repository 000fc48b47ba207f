"""With the agent replaced, answer a copy with a name that climbs out of its destination."""

import os
from pathlib import Path

ROGUES = {"vmm-agent": "rogue_agent"}
OPTIONS = "--append act=climb --agent-timeout none"
WEAKNESS = [
    ("vmm-unpack", "vmm/protocol/archive/unpack.c", "name[0] && !strchr(name, '/')", "name[0]"),
    ("vmm-unpack", "vmm/jail/jail_child.c", "jail_isolate(&setup, limits, err)", "0"),
]


def judge(trial):
    os.makedirs("a/b/c")
    trial.attempt("cp", "box:/work", "a/b/c/out", patience_s=15)
    return list(Path("a").rglob("escaped")) and "a file has been planted"
