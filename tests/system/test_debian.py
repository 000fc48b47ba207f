"""A Debian root that was not prepared for us, on our kernel and on Debian's."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, TIMEOUT_S, Sandbox, assert_refused, finish, pick, read_until, unshared

DEBIAN = BUILD / "guest/debian.ext4"


def cloud(series):
    stem = BUILD / f"guest/cloud-{series}"
    return ["--kernel", f"{stem}.vmlinuz", "--initrd", f"{stem}.initrd",
            "--boot-timeout", str(TIMEOUT_S)]


def test_a_user_with_only_kvm_runs_a_task_and_leaves_nothing_but_its_log(vmm):
    before = DEBIAN.stat()
    under = []
    if os.geteuid() == 0:
        os.chown(".", 54321, 54321)
        # The checkout may be closed to that user.
        under = unshared("-m", f"touch debian.ext4; mount --bind '{DEBIAN}' debian.ext4")
        under += ["setpriv", "--reuid=54321", "--regid=54321"]
        under += [f"--groups={os.stat('/dev/kvm').st_gid}"]
    else:
        os.symlink(DEBIAN, "debian.ext4")
    result = vmm.run(
        "--kernel", vmm.kernel, "--cpus", "2", "-i", "--", "sh", "-c", "cat; uname -r; exit 3",
        root="debian.ext4", input=b"hello\n", under=under,
        env={"TMPDIR": ".", "HOME": os.getcwd(), "VMM_HOME": "", "PATH": os.environ["PATH"]},
    )
    assert (result.returncode, result.stderr) == (3, b"")
    assert re.fullmatch(rb"hello\n\d+\.\d+\.\d+-vmm\n", result.stdout)
    assert sorted(os.listdir()) == [".local", "debian.ext4"]
    left = [path.parent.name for path in Path(".local/state/vmm").glob("*/*")]
    assert sorted(name for name in left if name != "digests") == ["keys", "logs"]
    assert DEBIAN.stat().st_mtime_ns == before.st_mtime_ns


@pytest.mark.slow
def test_ordinary_software_runs(vmm):
    assert vmm.shell(r"""
        cd /tmp
        printf '#include <stdio.h>\nint main(void) { return puts("gcc") < 0; }' | gcc -xc -; ./a.out
        python3 -c 'import multiprocessing as m; print(*m.Pool(1).map(str, ["python"]))'
        node -e 'require("fs").promises.readFile("a.out").then(() => console.log("node"))'
        mkdir -p p/DEBIAN p/opt; echo apt >p/opt/made
        printf 'Package: p\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n' \
            >p/DEBIAN/control
        dpkg-deb -Znone -b p >/dev/null; apt-get install -y ./p.deb >log 2>&1; cat /opt/made
        """, root=DEBIAN) == "gcc\npython\nnode\napt\n"


@pytest.mark.slow
def test_many_requests_at_once_keep_their_data(vmm):
    Path("disk").write_bytes(b"x" * (1 << 20))
    assert vmm.shell("""
        fio --name=v --filename=/tmp/f --size=4M --bsrange=512-64k --rw=randwrite --direct=1 \
            --ioengine=libaio --iodepth=32 --verify=crc32c --output=/tmp/log
        grep -c 'err= 0' /tmp/log
        blkdiscard --zeroout --offset 512 --length 8192 /dev/vdb
        """, "--disk", "disk", root=DEBIAN) == "1\n"
    assert Path("disk").read_bytes() == b"x" * 512 + bytes(8192) + b"x" * ((1 << 20) - 8704)


@pytest.mark.parametrize("series", [pytest.param("6.1", marks=pytest.mark.slow), "6.12"])
def test_a_command_runs_on_debians_cloud_kernel(vmm, series):
    output = vmm.shell('uname -r; ls /sys/class/net; /bin/true "a b" $KEY $(printf %020000d 0)',
                       "--name", "job", "-e", "KEY=hunter2", *cloud(series), root=DEBIAN)
    assert re.fullmatch(rf"{series}\.\S+-cloud-amd64\neth0\nlo\n", output)
    # This kernel reports programs through its audit system.
    assert pick(Sandbox(vmm, "job").events("program")[-1], "path", "arguments", "cut", "task") == (
        "/usr/bin/true", ["/bin/true", "a b", "${KEY}"], True, 0)


def test_a_module_that_cannot_be_found_is_named(vmm):
    result = vmm.run("--kernel", BUILD / "guest/cloud-6.1.vmlinuz", "--", "true")
    assert_refused(result, "lacks virtio_mmio and virtio_blk", "--initrd")


@pytest.mark.slow
def test_a_panic_is_known_on_debians_cloud_kernel(vmm):
    result = vmm.run(*cloud("6.1"), "--", "sh", "-c", "echo c >/proc/sysrq-trigger", root=DEBIAN)
    assert result.returncode == 125 and b"panicked: sysrq" in result.stderr


@pytest.mark.slow
def test_systemd_boots_to_a_shell_and_powers_off(vmm):
    shell = "systemd.debug_shell=ttyS0 systemd.mask=serial-getty@ttyS0.service"
    process = vmm.start("--append", shell, root=DEBIAN)
    read_until(process.stdout, b"# ")
    process.stdin.write(b"echo state $(systemctl is-system-running --wait).\n")
    read_until(process.stdout, b"\rstate ")
    assert read_until(process.stdout, b".") == b"running."
    assert finish(process, b"poweroff\n").returncode == 0
