"""What ssh would hand to a sandbox. The real ssh stops before it needs a guest."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

FORWARDING = "Host *\n  ForwardAgent yes\n  ForwardX11 yes\n"


def connect(vmm, before, after=""):
    """ssh finds its settings by the user's entry and not by HOME, so a wrapper names them."""
    Path("config").write_text(before + vmm.do("ssh-config") + after)
    Path("ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {Path.cwd()}/config "$@"\n')
    os.chmod("ssh", 0o755)
    return subprocess.run(["./ssh", "box.vmm", "true"], capture_output=True, text=True,
                          env={"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}).stderr


@pytest.mark.parametrize("setting, what", [
    ("ForwardAgent yes", "agent"), ("ForwardAgent /run/agent", "agent"),
    ("ForwardX11 yes", "X11 display")])
def test_forwarding_that_is_meant_for_all_hosts_never_reaches_a_sandbox(vmm, setting, what):
    assert f"would forward your {what} to the sandbox" in connect(vmm, f"Host *\n  {setting}\n")


@pytest.mark.parametrize("before, after", [
    ("", FORWARDING), ("Host box.vmm\n  ForwardAgent yes\n", "")])
def test_forwarding_that_comes_later_or_names_the_sandbox_is_no_obstacle(vmm, before, after):
    assert "there is no sandbox" in connect(vmm, before, after)
