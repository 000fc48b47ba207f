"""CPython's own tests, on our kernel and then, those that did not pass, on Debian's."""

import json
from fnmatch import fnmatch
from pathlib import Path

import pytest
from harness import BUILD, TIMEOUT_S, Sandbox

SUBJECTS = {
    "files": "os posix fcntl mmap shutil tempfile fileio stat",
    "processes": "resource wait4 fork1 time signal.PosixTests signal.ItimerTest "
                 "signal.PidfdSignalTest signal.RaiseSignalTest subprocess.RunFuncTestCase",
    "terminals": "pty openpty ioctl",
    "sockets": "socket epoll poll selectors smtplib",
}

# Tests that may pass on Debian's kernel alone, and why.
LEFT_OUT = {
    "socket.LinuxKernelCryptoAPI.*": "Docker refuses AF_ALG too",
    "socket.*SCTP*": "a stock kernel has it as a module, and ours would start it at each boot",
}

# Tests that fail on both kernels, and why.
FAILING = {
    "socket.GeneralModuleTests.testGetServBy": "the root has no /etc/services",
    "socket.GeneralModuleTests.testGetaddrinfo": "likewise",
}


def run_suite(vmm, name, tests, *kernel):
    """Maps each outcome to its tests and their reasons. They get a terminal, and are not root."""
    vmm.do("create", name, "--rootfs", BUILD / "guest/debian.ext4", *kernel, "--memory", "1G",
           "--boot-timeout", str(TIMEOUT_S), "--agent-timeout", str(TIMEOUT_S),
           "--copy-in", f"{Path(__file__).with_name('cpython_runner.py')}:/")
    suite = vmm.begin("exec", name, "-t", "-u", "nobody", "-w", "/tmp", "--",
                      "python3", "/cpython_runner.py", "/var/tmp/results", *tests)
    output = suite.communicate(timeout=4 * TIMEOUT_S)
    assert suite.returncode == 0, output
    outcomes = {"passed": {}, "skipped": {}, "failed": {}}
    for line in Sandbox(vmm, name).shell("cat /var/tmp/results").splitlines():
        test, outcome, reason = json.loads(line)
        outcomes[outcome][test] = reason
    print(name, {outcome: len(tests) for outcome, tests in outcomes.items()})
    return outcomes


def without(patterns, tests):
    return {test: reason for test, reason in tests.items()
            if not any(fnmatch(test, f"test.test_{pattern}") for pattern in patterns)}


@pytest.mark.slow
@pytest.mark.parametrize("subject", SUBJECTS)
def test_what_passes_on_a_stock_kernel_passes_on_ours(vmm, subject):
    modules = [f"test.test_{name}" for name in SUBJECTS[subject].split()]
    ours = run_suite(vmm, "ours", modules)
    rest = without(LEFT_OUT, ours["skipped"] | ours["failed"])
    stem = BUILD / "guest/cloud-6.12"
    stock = run_suite(vmm, "stock", rest, "--kernel", f"{stem}.vmlinuz", "--initrd",
                      f"{stem}.initrd")
    assert {
        "modules in which nothing passed": [
            module for module in modules
            if not any(test.startswith(f"{module}.") for test in ours["passed"])],
        "passed only on Debian's": {test: rest.get(test) for test in stock["passed"]},
        "failed": without(FAILING | LEFT_OUT, ours["failed"]),
    } == {"modules in which nothing passed": [], "passed only on Debian's": {}, "failed": {}}
