"""Sleepers and snapshots go on after their host's kernel or CPU has been replaced."""

import os
import subprocess
import tempfile

import pytest
from harness import BUILD, TIMEOUT_S, TOP

pytestmark = pytest.mark.slow

# A kernel that is named by its path is checked as a stock one is.
SAVE = """
vmm create ours --rootfs $BUILD/guest/rootfs.ext4 --memory 64 --cpus 2
vmm create named --rootfs $BUILD/guest/rootfs.ext4 --memory 64 --kernel $BUILD/guest/vmlinux
for box in ours named; do
    vmm cp $BUILD/tests/churn $box:/bin/churn
    vmm exec $box -- sh -c "echo $box >/dev/shm/kept"
    vmm exec $box -d -- churn 2 50000 /churn >$box.task
done
vmm snapshot create ours saved
vmm sleep ours named
tar -cSf state.tar --format=pax -C /var/tmp state
"""

UNPACK = "tar -xf state.tar -C /var/tmp\n"

# churn fails if it finds a wrong byte in its memory or in its file.
GO_ON = """
vmm --from saved -- cat /dev/shm/kept
for box in ours named; do
    vmm wake $box 2>&1 || continue
    vmm exec $box -- sh -c 'sleep 0.2; cat /dev/shm/kept'
    vmm kill $box $(cat $box.task) -s USR1
    vmm attach $box $(cat $box.task) >/dev/null
done
"""


@pytest.fixture
def on_host():
    """Runs a script on a host of its own. Only the working directory outlasts that."""
    def run(vendor, kernel, cpu, script):
        env = dict(os.environ, VMM_LAB_HOST=vendor, VMM_LAB_KERNEL=kernel, VMM_LAB_CPU=cpu,
                   VMM_HOME="/var/tmp/state", BUILD=BUILD, PATH=f"{BUILD}:{os.environ['PATH']}")
        result = subprocess.run([TOP / "tools/lab", "sh", "-ec", script], env=env, cwd=directory,
                                stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                timeout=2 * TIMEOUT_S)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        yield run


def test_saved_guests_go_on_after_an_upgrade_of_the_kernel(on_host):
    on_host("amd", "6.1", "", SAVE)
    assert on_host("amd", "6.12", "", UNPACK + GO_ON).split() == ["ours", "ours", "named"]


def test_saved_guests_go_on_on_a_newer_cpu_unless_a_stock_kernel_would_be_exposed(on_host):
    """Tiger Lake has the flaw ITS, and Skylake does not."""
    on_host("intel", "6.1", "corei7_skylake_x", SAVE)
    *kept, refusal = on_host("intel", "newest", "tigerlake", UNPACK + GO_ON).splitlines()
    assert kept == ["ours", "ours"] and refusal.endswith("kernel relies on: its_no")
