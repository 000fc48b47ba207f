"""Mistakes are refused before anything starts, so these need no KVM."""

import fcntl
import gzip
import json
import os
import socket
import tarfile
from pathlib import Path

import pytest
from harness import assert_refused, host, sparse_file, unshared


@pytest.mark.parametrize(
    "words, phrase",
    [
        ("--kernal x", "did you mean --kernel?"),
        ("--mem 1G", "did you mean --memory?"),
        ("--root=x", "did you mean --rootfs?"),
        ("--cpu 2", "did you mean --cpus?"),
        ("--timeuot 2", "did you mean --timeout?"),
        ("-memory 1G", "did you mean --memory?"),
        ("--frobnicate", "no option --frobnicate; see --help"),
        ("-iz", "no option -iz"),
        ("--cpus", "--cpus needs a value"),
        ("--tty=yes", "takes no value"),
        ("--cpus 0", "not a count"),
        ("--cpus -1", "not a count"),
        ("--cpus 33", "the limit is 32"),
        ("--cpus 99999999999999999999", "not a count"),
        ("--memory 0", "not a size"),
        ("--memory lots", "not a size"),
        ("--memory 63", "the least is 64M"),
        ("--memory 5000T", "too large"),
        ("--memory 99999999999G", "not a size"),
        ("--timeout soon", "not a duration"),
        ("--jail off", "cannot be turned off"),
        ("--ip 10.0.0.2", "prefix length"),
        ("--ip 10.0.0.2/24", "--ip needs --tap"),
        ("--gateway 10.0.0.1", "--gateway needs --ip"),
        ("--gateway router", "not an IPv4 address"),
        ("--tap vmm-absent", "no interface vmm-absent"),
        ("--kernel absent", "cannot open the kernel absent: No such file"),
        ("--kernel .", "is a directory"),
        ("--kernel /bin/sh", "not a kernel"),
        ("--initrd absent", "cannot open the initrd absent"),
        ("--disk absent:ro", "cannot open the disk absent:"),
        ("--vsock absent/socket", "cannot make the socket"),
        ("-e =x", "not NAME=VALUE"),
        pytest.param("--append " + "x" * 2048, "command line is too long", id="append"),
    ],
)
def test_a_bad_option_gets_one_line_that_names_it(vmm, words, phrase):
    assert_refused(vmm.run(*words.split(), "--", "true"), phrase)


def test_a_misspelt_command_gets_a_suggestion(vmm):
    assert_refused(vmm.run("docter", root=None), "did you mean doctor?")


def test_there_must_be_something_to_boot(vmm):
    assert_refused(vmm.run(root=None), "--rootfs")
    assert_refused(vmm.run("run", "--", "true", root=None), "--rootfs")


def test_options_for_a_command_need_one(vmm):
    assert_refused(vmm.run("-w", "/tmp"), "name one after --")


def test_a_command_past_the_limit_is_refused(vmm):
    assert_refused(vmm.run("--", "echo", *["x" * 100_000] * 11), "too long", "1048576")


@pytest.mark.parametrize("name", ["vmlinux", "bzImage"])
@pytest.mark.parametrize("size", [600, 2_000_000])
def test_a_truncated_kernel_is_called_so(vmm, name, size):
    Path("cut").write_bytes((vmm.home / "guest" / name).read_bytes()[:size])
    assert_refused(vmm.run("--kernel", "cut"), "the kernel cut is truncated")


def test_a_kernel_for_another_architecture_is_called_so(vmm):
    image = bytearray(vmm.kernel.read_bytes())
    image[18] = 183
    Path("elf").write_bytes(image)
    Path("Image").write_bytes(bytes(56) + b"ARM\x64" + bytes(8000))
    assert_refused(vmm.run("--kernel", "elf"), "is for arm64")
    assert_refused(vmm.run("--kernel", "Image"), "is for arm64")


def test_what_does_not_fit_in_memory_is_refused(vmm):
    image = bytearray((vmm.home / "guest/bzImage").read_bytes())
    image[0x260:0x264] = (100 << 20).to_bytes(4, "little")  # init_size
    Path("large").write_bytes(image)
    assert_refused(vmm.run("--kernel", "large", "-m", "64"), "the kernel is too big for 64M")
    assert_refused(vmm.run("--initrd", sparse_file("initrd", 60 << 20), "-m", "64"), "too big")
    assert_refused(vmm.run("--initrd", sparse_file("initrd", 5 << 30)), "any amount of memory")


def test_a_root_that_is_no_disk_image_is_named_with_the_way_out(vmm):
    Path("empty").touch()
    os.mkfifo("fifo")
    Path("zipped").write_bytes(gzip.compress(b"root"))
    host("qemu-img", "create", "-f", "qcow2", "cow", "1M")
    with tarfile.open("archive", "w") as archive:
        archive.add("empty")
    assert_refused(vmm.run(root="."), "is a directory", "vmm image import")
    assert_refused(vmm.run(root="empty"), "the root empty is empty")
    assert_refused(vmm.run(root="fifo"), "not a regular file")
    assert_refused(vmm.run(root="cow"), "cow is a qcow2 image", "qemu-img convert")
    assert_refused(vmm.run("--disk", "cow"), "cow is a qcow2 image")
    assert_refused(vmm.run(root="archive"), "is a tar archive")
    assert_refused(vmm.run(root="zipped"), "gzip")


def test_disks_are_limited_and_locked(vmm):
    sparse_file("disk", 4096)
    assert_refused(vmm.run(*["--disk", "disk:ro"] * 12), "the limit is 12")
    assert_refused(vmm.run("--disk", "disk", "--disk", "disk"), "disk is locked")
    assert_refused(vmm.run("--disk", vmm.root), "is locked")
    with open("disk") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert_refused(vmm.run("--disk", "disk:ro"), "is locked")


def test_a_socket_path_that_is_taken_is_left_alone(vmm):
    Path("file").write_text("mine")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("live")
        server.listen()
        assert_refused(vmm.run("--vsock", "file"), "in use")
        assert_refused(vmm.run("--vsock", "live"), "in use")
    assert Path("file").read_text() == "mine" and Path("live").is_socket()


def test_a_name_stays_text_in_an_error(vmm):
    assert_refused(vmm.run(root="a\n\x1b[2Jb"), r"a\x0a\x1b[2Jb")
    assert_refused(vmm.run("--\x1b[2J"), r"--\x1b[2J")


@pytest.mark.parametrize(
    "setup, phrase",
    [("true", "/dev/kvm does not exist"), ("mkfifo -m 0 /dev/kvm", "no permission to open")],
)
def test_a_host_without_kvm_is_told_what_to_do(vmm, setup, phrase):
    under = unshared("-m", f"mount -t tmpfs none /dev; touch /dev/null; {setup}")
    under += ["setpriv", "--inh-caps=-all", "--bounding-set=-dac_override"]
    assert_refused(vmm.run("--", "true", under=under), phrase, "; ")

    doctor = vmm.run("doctor", "--json", root=None, under=under)
    findings = {finding["subject"]: finding for finding in json.loads(doctor.stdout)}
    assert doctor.returncode == 125
    assert findings["kvm"]["verdict"] == "failure" and phrase in findings["kvm"]["detail"]
    assert {"smt", "ksm", "mitigations", "jail", "io_uring"} <= findings.keys()


def test_help_and_version_go_to_standard_output(vmm):
    for words in ["--help"], ["run", "-h"], ["doctor", "--help"], ["--version"]:
        result = vmm.run(*words, root=None)
        assert (result.returncode, result.stderr) == (0, b"")
        assert result.stdout.startswith((b"usage: vmm", b"vmm 0."))
