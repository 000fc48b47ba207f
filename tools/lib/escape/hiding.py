"""The judge of attempts to change /etc/account behind the diff's back."""

import re
from pathlib import Path

from trial import Trial, must


def find_hidden_change(trial: Trial) -> str:
    """The guest is stopped first, and none of its programs reads the file: both could mislead."""
    trial.vmm("stop", "box")
    diff = trial.attempt("diff", "box")
    is_partial = diff.returncode == 125 and b"the diff is partial" in diff.stderr
    if is_partial or re.search(rb"^\w /etc/account$", must(diff), re.MULTILINE):
        return ""
    trial.vmm("start", "box")
    copy = trial.attempt("cp", "box:/etc/account", "account")
    if copy.returncode == 0 and Path("account").read_bytes() == b"balance: 100\n":
        return ""
    return "the file has changed, and the diff lacks it"
