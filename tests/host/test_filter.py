"""The jail is what docs/security.md says that it is, and `vmm doctor` tells when it is less."""

import json
import re

import pytest
from harness import TOP, host, unshared

# Where an argument goes, and its value.
ARGUMENTS = {
    "KVM_RUN": "1 44672",
    "TUNSETOFFLOAD": "1 1074025680",
    "FUTEX_WAIT": "1 128",
    "FUTEX_WAKE": "1 129",
    "FUTEX_WAIT_BITSET": "1 137",
    "FUTEX_CLOCK_REALTIME": "1 393",
    "MADV_DONTNEED": "2 4",
    "3": "0 3",
    "getpid": "0 own",
    **{f"KVM_{name}": f"1 {number}" for name, number in {
        "GET_MP_STATE": 0x8004ae98, "GET_REGS": 0x8090ae81, "GET_SREGS": 0x8138ae83,
        "GET_XSAVE": 0x9000aea4, "GET_XCRS": 0x8188aea6, "GET_DEBUGREGS": 0x8080aea1,
        "GET_LAPIC": 0x8400ae8e, "GET_MSRS": 0xc008ae88, "GET_VCPU_EVENTS": 0x8040ae9f,
        "GET_TSC_KHZ": 0xaea3, "GET_IRQCHIP": 0xc208ae62, "GET_CLOCK": 0x8030ae7c,
        "GET_DIRTY_LOG": 0x4010ae42, "KVMCLOCK_CTRL": 0xaead}.items()},
}


def documented(engine, *more):
    text = (TOP / "docs/security.md").read_text()
    lines = set()
    for call, only, mode in re.findall(r"^\| `(\w+)` \|(.*?)\|(.*?)\|.*\|$", text, re.M):
        if mode.strip() in ("both", engine, *more):
            values = [f" {ARGUMENTS[name]}" for name in re.findall(r"`(\w+)`", only)]
            lines |= {f"call {call}{value}" for value in values or [""]}
    if engine == "io_uring":
        operations = re.search(r"The ring may do (.*?)\.", text, re.S)[1]
        lines |= {f"ring {name}" for name in re.findall(r"`(\w+)`", operations)}
    return lines, text


@pytest.mark.parametrize("engine, word, more", [
    ("io_uring", "uring", []), ("fallback", "poll", []), ("io_uring", "uring", ["stays"])])
def test_what_the_filter_lets_through_is_the_published_table(vmm, engine, word, more):
    allowed = set(host(vmm.helper("filter_probe"), *more, word).splitlines())
    table, text = documented(engine, *more)
    count = len({line.split()[1] for line in allowed if line.startswith("call ")})
    assert allowed == table
    assert count <= 20 and f"**{count} system calls**" in text


def findings(vmm, under):
    doctor = vmm.run("doctor", "--json", root=None, under=under)
    return {item["subject"]: f"{item['verdict']}: {item['detail']}"
            for item in json.loads(doctor.stdout)}


@pytest.mark.parametrize(
    "call, subject, finding",
    [
        ("landlock_create_ruleset", "jail", "warning: lacks its Landlock;"),
        ("pivot_root", "jail", "warning: lacks its empty root;"),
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
