"""CPUs, memory, ACPI, the console, and the ways in which a guest ends."""

import io
import os
import re
import tarfile
import time
from pathlib import Path

import pytest
from harness import TIMEOUT_S, Sandbox, assert_refused, finish, host, read_until, sparse_file
from harness import wait_until
from processes import family, status_of


@pytest.mark.parametrize("cpus", [1, 3, pytest.param(32, marks=pytest.mark.slow)])
def test_cpus_are_the_cores_of_one_socket(vmm, cpus):
    script = """
        cd /sys/devices/system/cpu; cat /proc/sys/kernel/tainted online
        for cpu in $(seq 0 $(($(nproc) - 1))); do
            t=cpu$cpu/topology
            echo $(taskset -c $cpu cat $t/physical_package_id $t/core_id $t/thread_siblings_list)
        done
        grep -m1 ^flags /proc/cpuinfo; dmesg | grep -i 'firmware bug\\|ACPI.*error' || true"""
    output = vmm.shell(script, "--cpus", str(cpus), "--boot-timeout", str(TIMEOUT_S))
    tainted, online, *places, flags = output.splitlines()
    assert (tainted, online) == ("0", f"0-{cpus - 1}" if cpus > 1 else "0")
    assert places == [f"0 {cpu} {cpu}" for cpu in range(cpus)]
    assert {"hypervisor", "xsave"} <= set(flags.split())
    assert not {"vmx", "svm", "arch_perfmon", "perfctr_core", "monitor"} & set(flags.split())


needs_6_gib = pytest.mark.skipif(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 6 << 30,
                                 reason="the host has too little memory, as the Intel lab has")


@pytest.mark.parametrize("size, mib", [("64", 64), pytest.param("5.5GB", 5632, marks=needs_6_gib)])
def test_memory_is_all_there_and_can_be_used(vmm, size, mib):
    output = vmm.shell("""
        grep 'System RAM' /proc/iomem
        dd if=/dev/vda of=/dev/shm/copy bs=1M count=8 2>/dev/null
        cmp -n 1024 /dev/shm/copy /dev/vda
        """, "--memory", size)
    ranges = [[int(edge, 16) for edge in pair] for pair in re.findall(r"(\w+)-(\w+)", output)]
    assert round(sum(last - first for first, last in ranges) / 2**20) == mib
    assert (ranges[-1][0] == 4 << 30) == (mib > 3072)


def test_memory_that_the_guest_frees_goes_back_to_the_host(vmm):
    process = vmm.start_script("""
        dd if=/dev/zero of=/dev/shm/big bs=1M count=120 2>/dev/null; echo ready
        read go; rm /dev/shm/big; read end""", "-i")
    monitor = family(process)["monitor"]
    full = int(status_of(monitor)["RssAnon"][0])
    process.stdin.write(b"\n")
    wait_until(lambda: int(status_of(monitor)["RssAnon"][0]) < full - 60_000)


def test_a_bzimage_boots_with_what_was_appended(vmm):
    output = vmm.shell("dmesg | grep -q 'found SMP MP-table'; cat /proc/cmdline",
                       "--kernel", vmm.home / "guest/bzImage", "--append", 'a.b="c d"')
    assert output.endswith(' a.b="c d"\n')


def test_an_initrd_can_be_the_root(vmm):
    host("sh", "-ec", """
        mkdir -p tree/bin; cd tree; cp /bin/busybox bin/; ln -s busybox bin/sh
        printf '#!/bin/sh\\necho from init; sleep 1; poweroff -f\\n' >init; chmod +x init
        find . | cpio -o -H newc | gzip -1 >../initrd""")
    assert vmm.shell("ls /bin", "--initrd", "initrd", root=None) == "busybox\nsh\n"
    result = vmm.run("--initrd", "initrd", root=None)
    assert result.returncode == 0 and b"from init" in result.stdout


def test_iasl_has_no_complaint_about_the_tables_that_the_guest_sees(vmm):
    disks = ["--disk", f"{sparse_file('disk', 4096)}:ro"] * 11
    result = vmm.run("--cpus", "2", *disks, "--", "sh", "-ec", """
        mkdir /tmp/t; cd /tmp/t
        for t in /sys/firmware/acpi/tables/[A-Z]*; do cat $t >${t##*/}; done
        tar c *; ls /dev/vd* >&2""")
    assert result.stderr.decode().split() == [f"/dev/vd{letter}" for letter in "abcdefghijkl"]
    with tarfile.open(fileobj=io.BytesIO(result.stdout)) as tables:
        assert sorted(tables.getnames()) == ["APIC", "DSDT", "FACP"]
        for table in tables:
            Path(f"{table.name}.dat").write_bytes(tables.extractfile(table).read())
            said = host("sh", "-c", f"iasl -d {table.name}.dat 2>&1; cat {table.name}.dsl")
            assert not re.search(r"(?i)warning|error|incorrect|invalid|\*\*\*\*", said), said
            assert "0 Errors, 0 Warnings, 0 Remarks" in host("iasl", f"{table.name}.dsl")


def test_the_guest_has_entropy_and_the_time_and_no_network(vmm):
    before = time.time()
    source, size, carrier, now = vmm.shell("""
        cat /sys/class/misc/hw_random/rng_current; head -c 2000 /dev/hwrng | gzip | wc -c
        ip link set eth0 up; cat /sys/class/net/eth0/carrier; ping -c1 127.0.0.1 >/dev/null
        date +%s""").split()
    assert (source, carrier) == ("virtio_rng.0", "0") and int(size) > 2000
    assert before - 2 <= int(now) <= time.time() + 2


@pytest.mark.parametrize("command", ["poweroff", "reboot -f"])
def test_with_no_command_init_boots_on_the_console(vmm, command):
    process = vmm.start()
    read_until(process.stdout, b"# ")
    process.stdin.write(b"echo $(cat /proc/1/comm) is $((0 + 1))\n")
    read_until(process.stdout, b"init is 1\r\n")
    result = finish(process, command.encode() + b"\n")
    assert (result.returncode, result.stderr) == (0, b"")


def test_with_no_command_a_panic_is_125(vmm):
    result = vmm.run("--append", "init=/bin/false")
    assert_refused(result, "panicked: Attempted to kill init")
    assert b"Kernel panic" in result.stdout


@pytest.mark.parametrize("command, word", [("poweroff", "powered off"), ("reboot", "rebooted")])
def test_a_guest_that_ends_before_its_command_is_125(vmm, command, word):
    process = vmm.start_script(f"echo ready; read go; {command} -f", "-i")
    assert_refused(finish(process, b"\n"), f"{word} before the command finished")


def test_a_panic_shows_the_last_console_lines(vmm):
    script = "echo '<0>last words' >/dev/kmsg; echo c >/proc/sysrq-trigger"
    result = vmm.run("--", "sh", "-c", script)
    first, *console = result.stderr.decode().splitlines()
    assert (result.returncode, result.stdout) == (125, b"")
    assert first == "vmm: the guest's kernel panicked: sysrq triggered crash"
    assert console[0].startswith("vmm: console: ") and console[0].endswith("last words")


def test_a_panic_is_known_without_the_pvpanic_driver(vmm):
    result = vmm.run("--", "sh", "-c", """
        cd /sys/bus/platform/drivers/pvpanic-mmio && echo QEMU* >unbind &&
        echo c >/proc/sysrq-trigger""")
    assert result.returncode == 125 and b"panicked: sysrq" in result.stderr


def test_a_triple_fault_is_125_and_the_console_stays_text(vmm):
    result = vmm.boot_bare("triple_fault", "--", "true")
    assert result.returncode == 125
    assert result.stderr.decode().splitlines() == [
        "vmm: the guest crashed with a triple fault", r"vmm: console: about to \x1b[2Jfault"]
    assert_refused(vmm.boot_bare("triple_fault"), "triple fault")


def test_the_reason_for_a_panic_stays_text(vmm):
    assert_refused(vmm.boot_bare("pvpanic"), r"panicked: \x1b]0;title\x07")


def test_any_access_to_any_port_or_register_is_survived(vmm):
    result = vmm.boot_bare("port_sweep")
    assert result.returncode == 0 and result.stdout.endswith(b"survived\n")


def test_a_bad_driver_is_refused_and_reported_a_bounded_number_of_times(vmm):
    result = vmm.boot_bare("bad_driver", "--name", "box")
    assert (result.returncode, result.stdout) == (0, b"refused every time\n")
    assert result.stderr.count(b"\n") == 8
    assert result.stderr.count(b"virtio-rng: a queue lies outside RAM") == 8
    faults = Sandbox(vmm, "box").events("fault")
    assert [event["count"] for event in faults] == list(range(1, 65))
    assert all("a queue lies outside RAM" in event["reason"] for event in faults)


def test_a_console_that_nobody_reads_does_not_hold_the_run(vmm):
    process = vmm.start("--kernel", vmm.helper("console_flood.elf"), "--timeout", "5")
    assert process.wait(60) == 124


def test_a_console_whose_reader_leaves_ends_the_run(vmm):
    process = vmm.start("--kernel", vmm.helper("console_flood.elf"))
    process.stdout.close()
    assert process.wait(TIMEOUT_S) == 141
