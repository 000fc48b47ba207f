"""The jail is what docs/security.md says that it is, and `vmm doctor` tells when it is less."""

import json
import signal
import subprocess

import pytest
from harness import host, unshared
from tables import find_difference


@pytest.mark.parametrize("probed, words", [
    ("vmm-monitor", ["uring"]), ("vmm-monitor without io_uring", ["poll"]),
    ("vmm-monitor when persistent", ["savable", "uring"])])
def test_what_the_filter_lets_through_is_the_published_table(vmm, probed, words):
    report = host(vmm.helper("filter_probe"), *words)
    assert find_difference(probed, report) == ""
    assert "passes socket" not in report and "passes ioctl 1 is 44672" in report
    assert find_difference(probed, report + "passes socket\n") == "not as in its table: socket"


def test_a_monitor_can_give_kvm_only_the_four_slots_that_were_fixed_before_it_was_sealed(vmm):
    with open("/dev/zero") as zeros:
        report = host(vmm.helper("filter_probe"), "savable", "slots", stdin=zeros)
    assert report.split() == ["EFAULT", "intact", "0", "32", "64", "96"]


def test_a_call_of_another_architecture_kills(vmm):
    """A kernel with no such calls sends the second signal."""
    status = subprocess.run([vmm.helper("filter_probe"), "i386"], capture_output=True).returncode
    assert -status in (signal.SIGSYS, signal.SIGSEGV)


def findings(vmm, under):
    doctor = vmm.run("doctor", "--json", root=None, under=under)
    return {item["subject"]: f"{item['verdict']}: {item['detail']}"
            for item in json.loads(doctor.stdout)}


@pytest.mark.parametrize(
    "call, subject, finding",
    [
        ("landlock_create_ruleset", "jail", "warning: lacks its Landlock;"),
        ("pivot_root", "jail", "warning: lacks its empty root;"),
        ("capset", "jail", "failure: cannot drop capabilities"),
        ("seccomp", "jail", "failure: cannot load the seccomp filter"),
        ("io_uring_setup", "io_uring", "warning: io_uring_setup: Operation not permitted"),
        ("io_uring_register", "io_uring", "warning: io_uring_register"),
    ],
)
def test_doctor_finds_what_the_host_withholds(vmm, call, subject, finding):
    assert findings(vmm, [vmm.helper("deny"), call])[subject].startswith(finding)


def test_doctor_finds_that_user_namespaces_are_off(vmm):
    under = ["unshare", "-Ur", "sh", "-c"]
    under += ['echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"', "-"]
    assert findings(vmm, under)["jail"].startswith("warning: lacks its user namespace")


@pytest.mark.parametrize("value, verdict", [("1", "warning"), ("0", "ok")])
def test_doctor_reads_smt_ksm_and_mitigations(vmm, value, verdict):
    cpu, ksm = "/sys/devices/system/cpu", "/sys/kernel/mm/ksm"
    state = "Vulnerable: no microcode" if value == "1" else "Not affected"
    found = findings(vmm, unshared("-m", f"""
        mount -t tmpfs none /sys; mkdir -p {cpu}/smt {cpu}/vulnerabilities {ksm}
        echo {value} >{cpu}/smt/active; echo {value} >{ksm}/run
        echo {state} >'{cpu}/vulnerabilities/a"b'"""))
    assert {found[name].split(":")[0] for name in ("smt", "ksm", "mitigations")} == {verdict}
    assert ('a"b' in found["mitigations"]) == (value == "1")
