"""A guest's names, limits and system calls are at least those of a container on a stock kernel."""

from pathlib import Path

import pytest
from containers import busybox, entry, tar
from harness import BUILD, Sandbox

DEBIAN = BUILD / "guest/debian.ext4"
LOCALHOST = entry("etc/hosts", data=b"127.0.0.1 localhost\n")

# Perl starts much sooner than Python. The numbers are x86-64's.
AS_A_USER = r"""
    sub works { my ($what, $result) = @_; print "$what: $!\n" if $result < 0; $result }
    my @files = map { open(my $file, "<", "/dev/null") or die "file $_: $!"; $file } 1 .. 2000;
    socket(my $server, 2, 1, 0); bind($server, pack("Snx12", 2, 80)) or die "port 80: $!";
    socket(my $ping, 2, 2, 1) or die "ping: $!";
    socket(my $diagnostics, 16, 3, 4) or die "sock_diag: $!";
    works("landlock_create_ruleset", syscall(444, 0, 0, 1));
    works("kcmp", syscall(312, $$ + 0, $$ + 0, 1, 0, 0));
    works("modify_ldt", syscall(154, 0, 0, 0));
    -e or print "no $_\n" for "/proc/self/io", "/proc/self/schedstat", "/proc/$$/task/$$/children",
        "/proc/net/igmp", "/proc/sys/kernel/core_pattern", "/proc/sys/net/ipv4/tcp_syncookies";
"""


def add_image(vmm, *entries):
    tools = busybox("sh", "cat", "hostname", "sed", "sleep", "grep")
    Path("root").write_bytes(tar(*tools, *entries))
    vmm.do("image", "import", "root", "it")


def test_a_user_can_do_what_a_container_allows(vmm):
    Path("user.pl").write_text(AS_A_USER)
    assert vmm.shell("""perl /user.pl; getent ahosts localhost | grep -om1 '^127.0.0.1'; hostname -i
        grep -E 'processes|open files' /proc/self/limits | tr -s ' '; grep -c '^proc ' /etc/mtab
        cd /proc/sys; cat fs/file-max fs/inotify/max_user_watches vm/max_map_count kernel/pid_max
        """, "-u", "1000", "--copy-in", "user.pl:/", "--append", "sysctl.kernel.pid_max=5000",
                     root=DEBIAN).splitlines() == [
        "127.0.0.1", "127.0.0.1", "Max processes unlimited unlimited processes ",
        "Max open files 1048576 1048576 files ", "1", str(2**63 - 1), "1048576", "1048576", "5000"]


@pytest.mark.slow
def test_ten_thousand_directories_can_be_watched(vmm):
    assert vmm.shell(r"""cd /dev/shm; perl -e 'my $fd = syscall(253);
        print scalar grep { mkdir; syscall(254, $fd, "$_", 0x100) > 0 } 1 .. 10000'
        """, "-u", "1000", root=DEBIAN) == "10000"


@pytest.mark.slow
def test_sudo_knows_the_name_that_systemd_gives_the_host(vmm):
    assert vmm.shell('[ "$(hostname)" = "$(cat /etc/hostname)" ]; sudo hostname -i',
                     "--init", "--boot-timeout", "400", root=DEBIAN) == "127.0.0.1\n"


def test_the_hostname_resolves_in_clones_and_only_the_users_edit_is_in_the_diff(vmm):
    add_image(vmm, LOCALHOST)
    vmm.do("create", "box", "--image", "it", "--memory", "96M")
    assert Sandbox(vmm, "box").shell("hostname -i") == "127.0.0.1\n"
    for parent, child in ("box", "child"), ("child", "grandchild"):
        vmm.do("snapshot", "create", parent, parent)
        vmm.do("create", child, "--from", parent)
    box = Sandbox(vmm, "grandchild")
    assert box.shell("hostname; hostname -i") == "grandchild\n127.0.0.1\n"
    assert vmm.do("diff", "grandchild") == ""

    box.shell("sed -i 's/^.* grandchild .*/10.0.0.7 grandchild/' /etc/hosts")
    vmm.do("stop", "grandchild")
    vmm.do("start", "grandchild")
    assert box.shell("hostname -i") == "10.0.0.7\n"
    assert vmm.do("diff", "grandchild") == "M /etc/hosts\n"


@pytest.mark.parametrize("hosts", [
    LOCALHOST, pytest.param(entry("etc/hosts", "symlink", to="/absent"), marks=pytest.mark.slow)
], ids=["file", "link"])
def test_the_hostname_resolves_on_a_read_only_root_and_in_its_clone(vmm, hosts):
    add_image(vmm, hosts)
    vmm.do("create", "box", "--image", "it", "--memory", "96M", "--read-only")
    assert Sandbox(vmm, "box").shell("hostname -i") == "127.0.0.1\n"
    vmm.do("snapshot", "create", "box", "saved")
    assert vmm.do("--from", "saved", "--name", "clone", "--", "sh", "-c",
                  "hostname; hostname -i") == "clone\n127.0.0.1\n"


def test_the_name_that_an_init_takes_resolves(vmm):
    init = b"#!/bin/sh\nhostname -F /etc/hostname; exec sleep 9999"
    add_image(vmm, LOCALHOST, entry("etc/hostname", data=b"web\n"),
              entry("sbin/init", data=init, mode=0o755))
    vmm.do("create", "box", "--image", "it", "--memory", "96M", "--init")
    assert Sandbox(vmm, "box").shell(
        'until [ "$(hostname)" = web ]; do sleep 0.1; done; hostname -i') == "127.0.0.1\n"
    assert vmm.do("diff", "box") == ""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["oldest", "newest"])
def test_a_kernel_from_another_source_boots_is_cloned_and_allows_the_same(vmm, name):
    Path("user.pl").write_text(AS_A_USER)
    vmm.do("create", "box", "--rootfs", DEBIAN, "--kernel", BUILD / f"{name}-kernel/vmlinux",
           "--cpus", "2", "--copy-in", "user.pl:/")
    vmm.do("snapshot", "create", "box", "saved")
    release, *rest = vmm.do("--from", "saved", "--name", "clone", "-u", "1000", "--", "sh", "-ec",
                            "uname -r; nproc; hostname -i; perl /user.pl").splitlines()
    series = tuple(map(int, release.split(".")[:2]))
    assert series == (6, 1) if name == "oldest" else series > (6, 12)
    assert release.endswith("-vmm") and rest == ["2", "127.0.0.1"]


def test_a_default_guest_gives_huge_pages_to_those_who_ask_and_sets_none_aside(vmm):
    script = r"""my $pages = syscall(9, 0, 8 << 20, 3, 0x22, -1, 0);  # mmap
        syscall(28, $pages, 8 << 20, $_) for 14, 23;  # MADV_HUGEPAGE, MADV_POPULATE_WRITE
        print grep /^AnonHugePages|^\d/, <>"""
    huge, reserve = vmm.shell(f"perl -e '{script}' /proc/meminfo /proc/sys/vm/min_free_kbytes",
                              root=DEBIAN).splitlines()
    assert int(huge.split()[1]) >= 6 << 10 and int(reserve) < 4 << 10
