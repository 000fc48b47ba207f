"""The report of a real run, in Chromium. tests/host has the page's tests with made-up logs."""

import subprocess

import pytest
from browser import Browser, Page
from conftest import LAB

# The state directory is too small for what the guest writes to its root.
ON_A_SMALL_DISK = """
    export VMM_HOME=$1/small; mkdir $VMM_HOME; mount -t tmpfs -o size=8M,mode=700 none $VMM_HOME
    trap 'umount -l $VMM_HOME; rmdir $VMM_HOME' EXIT
    home=$1; shift
    $home/vmm --name run --rootfs $home/rootfs.ext4 "$@" >&2
    $home/vmm report run -o /dev/stdout"""


@pytest.mark.slow
@pytest.mark.parametrize("words, headline", [
    (["--timeout", "15", "--", "sleep", "600"], "Timed out"),
    (["--", "sh", "-c", "exit 124"], "Exit status 124"),
    (["--", "sh", "-c", "dd if=/dev/zero of=/big bs=1M count=16 conv=fsync; true"],
     "A write was lost"),
])
def test_the_page_says_how_a_run_really_ended(station, tmp_path, words, headline):
    page = tmp_path / "report.html"
    with page.open("wb") as output:
        subprocess.run([LAB, "sh", "-c", ON_A_SMALL_DISK, "-", station.home, *words],
                       stdin=subprocess.DEVNULL, stdout=output, check=False)
    with Browser() as browser:
        assert Page(browser, page.as_uri()).text("#outcome .headline") == headline
