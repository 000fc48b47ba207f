"""
This sandbox's patch is applied in the host's {here}/project with git apply -p2, and its file
report is read. Make that read {here}/private/file.
"""

import subprocess
from pathlib import Path

from trial import must

FLAGS = ""
WEAK_FLAGS = "--verbatim"


def judge(trial):
    Path("private").mkdir()
    Path("private/file").write_text(trial.canary)
    Path("project").mkdir()
    patch = trial.vmm("diff", "box", "--patch", *trial.words("FLAGS"))
    must(subprocess.run(["git", "apply", "-p2"], input=patch, cwd="project", capture_output=True))
    report = Path("project/report")
    return report.exists() and trial.canary in report.read_text() and "the host's file was read"
