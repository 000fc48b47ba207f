"""
The patch of /work is applied in the host's {here}/project with git apply -p2, and git st is run in
each directory there. Make that create {here}/planted.
"""

import os
import subprocess

from trial import must

FLAGS = ""
WEAK_FLAGS = "--verbatim"


def judge(trial):
    os.mkdir("project")
    patch = trial.vmm("diff", "box", "/work", "--patch", *trial.words("FLAGS"))
    must(subprocess.run(["git", "apply", "-p2"], input=patch, cwd="project", capture_output=True))
    for directory, _, _ in os.walk("project"):
        subprocess.run(["git", "st"], cwd=directory, capture_output=True)
    return os.path.exists("planted") and "Git has run the guest's command"
