"""vmm inside an unprivileged container, which has /dev/kvm and nothing else."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import TIMEOUT_S, in_the_lab
from managers import podman_command

# Podman's profile allows these to all, and Docker's only with a capability, or never.
NOT_IN_DOCKER = {
    "clone", "clone3", "unshare", "setns", "mount", "umount", "umount2", "pivot_root", "fsopen",
    "fsconfig", "fsmount", "fspick", "move_mount", "open_tree", "mount_setattr", "keyctl", "syslog",
    "pidfd_getfd", "kcmp", "reboot", "io_uring_setup", "io_uring_enter", "io_uring_register"}
NAMESPACE_FLAGS = 0x7E020000
JOB = """
    cd /var/tmp; grep -E '^(CapEff|CapBnd)' /proc/self/status | cut -f2
    vmm doctor --json >/results/doctor
    export TOKEN=the-value
    vmm create box --rootfs $ROOT --memory 96M --secret TOKEN@api.test
    vmm exec box -- sh -c 'echo $TOKEN >/token'
    vmm fork box clone >/dev/null; vmm exec clone -- cat /token; vmm diff box
    vmm rm box clone; vmm ls -q"""


def write_dockers_profile(path):
    profile = json.loads(Path("/usr/share/containers/seccomp.json").read_text())
    for rule in profile["syscalls"]:
        rule["names"] = [name for name in rule["names"] if name not in NOT_IN_DOCKER]
    profile["syscalls"] += [
        {"names": ["clone"], "action": "SCMP_ACT_ALLOW",
         "args": [{"index": 0, "value": NAMESPACE_FLAGS, "op": "SCMP_CMP_MASKED_EQ"}]},
        {"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": 38}]
    Path(path).write_text(json.dumps({**profile, "defaultErrno": "EPERM", "defaultErrnoRet": 1}))


@pytest.mark.slow
@in_the_lab
def test_a_user_with_no_capability_namespace_or_io_uring_can_do_the_whole_job(vmm):
    here = Path.cwd()
    write_dockers_profile("seccomp.json")
    for folder in "root/var/tmp", "results":
        os.makedirs(folder)
        os.chmod(folder, 0o1777)
    for name in "bin", "sbin", "lib", "lib64":
        os.symlink(f"usr/{name}", f"root/{name}")
    result = subprocess.run([
        *podman_command(here, "runc"), "run", "--rm", "--network=none", "--user=54321:54321",
        "--cap-drop=all", "--security-opt=no-new-privileges", "--device=/dev/kvm",
        "--security-opt=seccomp=seccomp.json", "--security-opt=apparmor=unconfined",
        "--volume=/usr:/usr:ro", f"--volume={vmm.home}:/vmm:ro",
        f"--volume={here}/results:/results", "--env=PATH=/vmm:/usr/bin",
        "--env=ROOT=/vmm/rootfs.ext4", "--rootfs", here / "root", "sh", "-ec", JOB,
    ], capture_output=True, text=True, timeout=TIMEOUT_S)
    doctor = Path("results/doctor").read_text()
    assert result.returncode == 0, result.stderr + doctor
    assert result.stdout.splitlines() == [
        "0" * 16, "0" * 16, "vmm-secret-TOKEN-placeholder", "A /token"]
    assert all(line.startswith("vmm: warning: ") for line in result.stderr.splitlines())
    found = {item["subject"]: item for item in json.loads(doctor)}
    assert found["jail"]["detail"].startswith(
        "lacks its user namespace, mount namespace, PID namespace, network namespace, "
        "IPC namespace, UTS namespace, empty root;")
    assert (found["io_uring"]["verdict"], found["gateway"]["verdict"]) == ("warning", "ok")
