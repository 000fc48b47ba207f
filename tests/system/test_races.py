"""The monitor under TSan, with two vCPUs at every device and through a pause."""

import os
import shutil
from pathlib import Path

import pytest
from harness import BUILD, MIB, Sandbox, sparse_file

pytestmark = pytest.mark.slow


@pytest.fixture
def watched(vmm):
    """The environment for it. tools/test builds that monitor only for the slow tests."""
    reports = Path("/var/tmp")
    before = set(reports.glob("vmm-races.*"))
    environment = vmm.with_rogue("deny", "vmm-monitor")
    shutil.copy(BUILD / "tests/monitor_with_tsan", "libexec/vmm-monitor")
    yield {**os.environ, **environment}
    found = set(reports.glob("vmm-races.*")) - before
    texts = [path.read_text() for path in found]
    for path in found:
        path.unlink()
    assert not texts, texts[0]


def test_a_busy_guest_that_is_forked_and_put_to_sleep_shows_no_race(vmm, watched):
    box = vmm.create("box", "--cpus", "2", "--allow", "none", "--disk-rate", "50M", env=watched)
    box.shell("""
        for cpu in 1 2; do
            taskset $cpu sh -c 'while :; do
                dd if=/dev/hwrng of=/file$$ bs=4k count=4 conv=fsync; echo line >/dev/ttyS0
                ping -c1 198.18.0.1; done' >/dev/null 2>&1 &
        done; sleep 3""")
    vmm.do("update", "box", "--disk-rate", "none", env=watched)
    vmm.do("fork", "box", "child", env=watched)
    vmm.do("sleep", "box", env=watched)
    for each in box, Sandbox(vmm, "child"):
        assert each.shell("""
            cd /sys/bus/virtio/drivers/virtio_rng; device=$(echo virtio*)
            echo $device >unbind; echo $device >bind; echo fine""", env=watched) == "fine\n"
    vmm.do("stop", "box", "child", env=watched)


@pytest.mark.parametrize("guest", ["bad_driver", "port_sweep"])
def test_a_hostile_driver_shows_no_race(vmm, watched, guest):
    result = vmm.boot_bare(guest, "--cpus", "2", "--disk", sparse_file("disk", MIB), env=watched)
    assert result.returncode == 0, result.stderr
