"""The root's own init, with the agent beside it."""

from pathlib import Path

import pytest
from containers import busybox, entry, tar
from harness import BUILD, TIMEOUT_S, Sandbox, assert_refused, host

UNIT = """
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -c 'echo started >>/var/story'
ExecStop=sh -c 'echo stopped >>/var/story'
[Install]
WantedBy=multi-user.target
"""


@pytest.mark.slow
def test_systemd_runs_units_and_shuts_down_cleanly(vmm):
    Path("story.service").write_text(UNIT)
    vmm.do("create", "box", "--rootfs", BUILD / "guest/debian.ext4", "--init", "--pids", "40",
           "--copy-in", "story.service:/etc/systemd/system/", "--boot-timeout", str(TIMEOUT_S))
    box = Sandbox(vmm, "box")
    assert box.shell("""cat /proc/1/comm; systemctl is-system-running
        systemctl --quiet enable --now story; cat /sys/fs/cgroup/vmm/pids.max
        cat /proc/self/oom_score_adj""") == "systemd\nrunning\n40\n0\n"
    vmm.do("stop", "box", "--timeout", str(TIMEOUT_S))
    vmm.do("start", "box")
    assert box.shell("cat /var/story; dmesg | grep -c 'recovery' || true") == (
        "started\nstopped\nstarted\n0\n")


def with_init(vmm, *entries):
    Path("root").write_bytes(tar(*busybox("sh", "sleep", "poweroff", "cat"), *entries))
    vmm.do("image", "import", "root", "it")
    vmm.do("volume", "create", "data", "--size", "16M")
    vmm.do("create", "box", "--image", "it", "--init", "--volume", "data:/data")
    return Sandbox(vmm, "box"), vmm.state / "volumes/data.ext4"


def test_another_init_is_asked_in_its_own_way(vmm):
    table = b"::once:/bin/sh -c ': >/up'\n::shutdown:/bin/sh -c 'echo bye >/data/f'"
    box, volume = with_init(vmm, entry("sbin/init", "symlink", to="/bin/busybox"),
                            entry("etc/inittab", data=table))
    box.shell("until [ -e /up ]; do sleep 0.1; done")
    vmm.do("stop", "box", "--timeout", str(TIMEOUT_S))
    assert host("debugfs", "-R", "cat f", volume) == "bye\n"


def test_an_init_that_will_not_stop_still_leaves_the_disks_clean(vmm):
    script = b"#!/bin/sh\nexec 3>/data/f; echo held >&3; while :; do sleep 1; done"
    box, volume = with_init(vmm, entry("sbin/init", data=script, mode=0o755))
    box.shell("until [ -s /data/f ]; do sleep 0.1; done")
    vmm.do("stop", "box", "--timeout", "1")
    assert "needs_recovery" not in host("dumpe2fs", "-h", volume)
    assert host("debugfs", "-R", "cat f", volume) == "held\n"


def test_an_init_that_reboots_while_it_boots_is_not_started_for_ever(vmm):
    # A stand-in for systemd, whose boot the agent waits for, and which never ends its second.
    script = b"""#!/bin/sh
        if [ -e /again ]; then sleep 2; busybox reboot -f; fi
        : >/again; busybox mkdir -p /run/systemd/private; exec sleep 9999"""
    box, _ = with_init(vmm, entry("lib/systemd/systemd", data=script, mode=0o755),
                       entry("bin/systemctl", data=b"#!/bin/sh\necho running", mode=0o755))
    vmm.do("stop", "box", "--timeout", "1")
    assert_refused(vmm.attempt("start", "box"), "the guest rebooted")


def test_a_root_without_cloud_init_is_refused(vmm):
    Path("config").write_text("#cloud-config\npassword: hunter2\n")
    result = vmm.attempt("create", "box", "--rootfs", vmm.root, "--cloud-init", "config")
    assert_refused(result, "needs an image that has cloud-init")
    assert vmm.leftovers() == [] and "hunter2" not in vmm.do("logs", "box")
