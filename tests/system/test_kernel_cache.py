"""A sandbox resumes our kernel from a cache, and nobody can tell but by the time that it takes."""

import itertools
import os
import shutil
import time
from pathlib import Path

from harness import MIB, assert_refused, host, sparse_file


def is_resumed(vmm, *words, **options):
    result = vmm.run("--timings", *words, "--", "echo", "hello", **options)
    assert (result.returncode, result.stdout) == (0, b"hello\n"), result.stderr
    assert b"kernel loaded" in result.stderr and b"warning" not in result.stderr
    return b"cached kernel loaded" in result.stderr


def fill_cache(vmm, *words, **options):
    """Empties the cache, and returns the entry that a run then makes."""
    vmm.state.mkdir(exist_ok=True)
    for entry in vmm.cached_kernels():
        entry.unlink()
    assert not is_resumed(vmm, *words, **options)
    [entry] = vmm.cached_kernels()
    return entry


def warm_cache(vmm, *words):
    is_resumed(vmm, *words)
    assert vmm.cached_kernels()


def test_the_first_run_fills_the_cache_for_any_root_and_holds_nothing_of_its_user(vmm):
    entry = fill_cache(vmm, "--name", "first-user", "-e", "TOKEN=first-token")
    assert vmm.leftovers() == []
    saved = entry.read_bytes()
    assert b"rdinit=" in saved and len(saved) < 48 * MIB
    assert [text for text in (b"first-user", b"first-token", b"BusyBox v") if text in saved] == []

    host("sh", "-ec", """mkdir -p tree/bin; cp /bin/busybox tree/bin/echo
        mksquashfs tree other -quiet -no-progress""")
    assert is_resumed(vmm, root="other")
    assert not is_resumed(vmm, "--boot", "full")
    assert not is_resumed(vmm, "--append", "words=of-a-user")
    assert not is_resumed(vmm, "--kernel", vmm.kernel)
    assert vmm.cached_kernels() == [entry]
    assert_refused(vmm.run("--boot", "fast", "--", "true"), "--boot is cached or full, not 'fast'")


def test_a_resumed_guest_has_the_machine_of_one_that_booted(vmm):
    sparse_file("disk", 8 * MIB)
    host("sfdisk", "disk", input="1M,2M\n3M,4M\n")
    words = "--cpus", "2", "--memory", "128", "--disk", "disk:ro"
    script = """nproc; grep MemTotal /proc/meminfo; cat /proc/partitions /sys/block/vd?/ro
        cat /sys/block/vd?/queue/discard_max_bytes; sort /proc/mounts; ls /dev; ip -o link"""
    booted = vmm.shell(f"({script}) | sed 's/link.ether.*//'", *words, "--boot", "full")
    assert "vdb2" in booted
    warm_cache(vmm, *words)
    before = time.time()
    *resumed, line, now = vmm.shell(
        f"({script}) | sed 's/link.ether.*//'; cat /proc/cmdline; date +%s", *words).splitlines()
    assert "random.trust_cpu=off" in line
    assert resumed == booted.splitlines()
    assert int(before) <= int(now) <= time.time()


# What each prints follows from state that Linux seeds once.
RANDOM = {
    "boot id": "cat /proc/sys/kernel/random/boot_id",
    "random numbers": "xxd -p -l 16 /dev/urandom",
    "the entropy device's buffer": "xxd -p -l 16 /dev/hwrng",
    "the key of hashed pointers": "awk 'NR == 2 { print $1 }' /proc/net/netlink",
    "a program's addresses": "grep -e stack -e vdso /proc/self/maps | md5sum",
    "hardware address": "cat /sys/class/net/eth0/address",
}


def are_near(numbers):
    """Within the error of tcp_keys: a second of its faster clock."""
    return all(min((a - b) % 2**32, (b - a) % 2**32) < 2**24
               for a, b in itertools.combinations(numbers, 2))


def test_sandboxes_that_resume_one_kernel_share_no_random_state_boot_id_or_key(vmm):
    warm_cache(vmm)
    script = "; ".join(["grep -q trust_cpu /proc/cmdline", *RANDOM.values(), "/keys; /keys"])
    runs = [vmm.shell(script, "--copy-in", f"{vmm.helper('tcp_keys')}:/keys").splitlines()
            for _ in range(4)]
    *values, keys, keys_again = zip(*runs)
    assert [name for name, value in zip(RANDOM, values, strict=True) if len(set(value)) < 4] == []
    for column in 0, 1:
        first, second = ([int(line.split()[column]) for line in lines]
                         for lines in (keys, keys_again))
        assert all(map(are_near, zip(first, second)))
        assert not are_near(first)


def overwrite(entry):
    with open(entry, "r+b") as file:
        file.write(bytes(4 * MIB))


def truncate_unnoticed(entry):
    status = entry.stat()
    os.truncate(entry, status.st_size // 2)
    os.utime(entry, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace_by_folder(entry):
    entry.unlink()
    (entry / "folder").mkdir(parents=True)


def test_an_entry_that_is_damaged_or_deleted_is_made_again(vmm):
    entry = fill_cache(vmm, "--memory", "64")
    for damage in (overwrite, truncate_unnoticed, replace_by_folder,
                   lambda entry: shutil.rmtree(entry.parent)):
        entry.chmod(0o600)
        damage(entry)
        assert not is_resumed(vmm, "--memory", "64")
        assert vmm.cached_kernels() == [entry]
        assert is_resumed(vmm, "--memory", "64")


def test_a_cache_that_cannot_be_used_only_costs_a_boot(vmm):
    vmm.state.mkdir()
    (vmm.state / "kernels").symlink_to("/nowhere")
    assert not is_resumed(vmm)
    assert vmm.leftovers() == []


def test_a_new_kernel_or_agent_gets_a_new_entry_and_the_oldest_make_room(vmm):
    shutil.copytree(vmm.home / "libexec", "libexec")
    shutil.copy(vmm.kernel, "libexec/vmlinux")
    options = {"env": {"VMM_LIBEXEC": os.path.abspath("libexec")}}
    entries = [fill_cache(vmm, "--memory", "64", **options)]
    for number in range(15):
        entries.append(sparse_file(entries[0].with_name(f"old-{number}"), MIB))
    for name in "vmlinux", "vmm-agent":
        Path("libexec", name).touch()
        assert not is_resumed(vmm, "--memory", "64", **options)
        assert len(vmm.cached_kernels()) == 16
    assert not entries[0].exists()
    for entry in vmm.cached_kernels():
        entry.unlink()


def test_a_setup_that_fills_the_socket_reaches_a_resumed_guest(vmm):
    Path("large.yaml").write_text("#cloud-config\n" + "# padding\n" * 100_000)
    for _ in range(2):
        assert_refused(vmm.run("--cloud-init", "large.yaml", "--", "true"),
                       "needs an image that has cloud-init")
        assert vmm.cached_kernels()
