"""tools/bench: picks the works, and gives them a directory to run in."""

import argparse
import contextlib
import functools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import audits
import diffs
import images
import machines
import network
import sandboxes
import snapshots
from method import output_of, print_heading

Work = tuple[Callable[[int], None], int]  # and its usual number of rounds

SIZES = ["The larger", "The smaller", "Larger ÷ smaller"]
AGAINST_QEMU = {"start": (machines.measure_start, 15), "memory": (machines.measure_memory, 3),
                "io": (machines.measure_io, 5)}
AGAINST_MICROSANDBOX: dict[str, Work] = {
    "exec": (sandboxes.compare_exec, 31), "run": (sandboxes.compare_run, 11),
    "cp": (sandboxes.compare_copy, 1)}
AGAINST_ITSELF = {"stream": (sandboxes.compare_stream, 1), "ls": (sandboxes.compare_ls, 15),
                  "gateway-start": (network.compare_start, 31),
                  "warm-size": (snapshots.compare_sizes, 11), "fork": (snapshots.compare_fork, 5)}
AGAINST_COLD: dict[str, Work] = {"warm": (snapshots.compare_cold, 11)}
AGAINST_SAVED_QEMU: dict[str, Work] = {"warm-qemu": (snapshots.compare_qemu, 11),
                                       "migrate": (snapshots.compare_migration, 5)}
ALONE: dict[str, Work] = {"clone-memory": (snapshots.show_memory, 3)}
NETWORKS = {"gateway-qemu": "QEMU", "gateway-microsandbox": "microsandbox"}
WITH_KVM = [*AGAINST_QEMU, *AGAINST_MICROSANDBOX, *AGAINST_ITSELF, *NETWORKS, "create",
            *AGAINST_COLD, *AGAINST_SAVED_QEMU, *ALONE, "log", "log-guest", "diff"]
WORKS = [*WITH_KVM, "import", "files", "verify"]
NOTHING_MORE = 3  # an exit status, for tools/bench


def prepare(build: Path, microsandbox: Path) -> None:
    """Copies what is timed to the current directory, since the checkout may be slow to read."""
    files = [build / name for name in ("vmm", "libexec", "guest/vmlinux", "guest/rootfs.ext4")]
    output_of(["cp", "-r", "--sparse=always", *map(str, [*files, microsandbox]), "/bin/true", "."])
    Path("libexec/vmlinux").hardlink_to("vmlinux")
    os.environ.update(VMM_HOME="state", MSB_HOME=os.path.abspath("msb"))


def print_host(where: str) -> None:
    print(f"\nMeasured on {where}: Linux {os.uname().release}, CPUs: {os.cpu_count()}.")


def work_without_kvm(chosen: set[str], rounds: int | None, stock: Path, build: Path) -> None:
    if chosen & {"import", "files", "verify"}:
        print_host("this host itself")
    if "import" in chosen:
        print_heading("Work", "vmm", "umoci and mke2fs", "vmm ÷ those")
        images.compare_import(rounds or 5)
    if "files" in chosen:
        print_heading("Work", *SIZES)
        images.compare_files(rounds or 3)
    if "verify" in chosen:
        print_heading("`audit verify`", "Time (s)", "For a record (µs)", "Peak RSS (MiB)")
        audits.show_verify(build, rounds or 3)
    if "diff" in chosen:
        diffs.make_root(stock)
    if "create" in chosen:
        os.environ["VMM_HOME"] = str(stock)
        images.make_images()


def work_with_kvm(chosen: set[str], rounds: int | None, stock: Path, build: Path) -> None:
    print_host("an EMULATED host" if os.environ.get("VMM_LAB") else "this host's own KVM")
    if chosen & AGAINST_QEMU.keys():
        print_heading("Work", "vmm", "QEMU microvm", "vmm ÷ QEMU")
    for name, (measure, usual) in AGAINST_QEMU.items():
        if name in chosen:
            machines.run(measure, build, rounds or usual)
    for name, peer in NETWORKS.items():
        if name in chosen:
            print_heading("Work", "vmm", peer, f"vmm ÷ {peer}")
            network.compare_speed(build, peer, rounds or 5)
    create = functools.partial(images.compare_create, stock / "images")
    tables: list[tuple[dict[str, Work], list[str]]] = [
        (AGAINST_MICROSANDBOX, ["vmm", "microsandbox", "vmm ÷ microsandbox"]),
        ({**AGAINST_ITSELF, "create": (create, 21)}, SIZES),
        (AGAINST_COLD, ["vmm", "A cold run", "vmm ÷ a cold run"]),
        (AGAINST_SAVED_QEMU, ["vmm", "QEMU microvm", "vmm ÷ QEMU"]),
        (ALONE, ["vmm"]),
        ({"log": (functools.partial(audits.compare_exec, build), 501),
          "log-guest": (audits.compare_guest, 11)}, ["With", "Without", "With ÷ without"]),
    ]
    for works, heading in tables:
        if chosen & works.keys():
            print_heading("Work", *heading)
        for name, (compare, usual) in works.items():
            if name in chosen:
                compare(rounds or usual)
    if "diff" in chosen:
        diffs.make_changes(stock)


def work_afterwards(chosen: set[str], rounds: int | None, stock: Path) -> None:
    if "diff" in chosen:
        print_host("this host itself")
        print_heading("Work", "vmm", "`diff -r`", "vmm ÷ `diff -r`")
        diffs.compare_diff(stock, rounds or 11)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tools/bench", description="Each cell is the median (least–most).")
    parser.add_argument("part", choices=["native", "kvm", "afterwards"], help=argparse.SUPPRESS)
    for hidden in "build", "microsandbox", "stock":
        parser.add_argument(hidden, type=Path, help=argparse.SUPPRESS)
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(WORKS)}; by default all")
    parser.add_argument("--rounds", type=int, help="by default as in docs/performance.md")
    options = parser.parse_intermixed_args()
    chosen = set(options.work or WORKS)
    if not chosen <= set(WORKS):
        parser.error(f"the works are {', '.join(WORKS)}")

    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory, contextlib.chdir(directory):
        prepare(options.build, options.microsandbox)
        if options.part == "kvm":
            work_with_kvm(chosen, options.rounds, options.stock, options.build)
            return 0
        if options.part == "afterwards":
            work_afterwards(chosen, options.rounds, options.stock)
            return 0
        work_without_kvm(chosen, options.rounds, options.stock, options.build)
    return 0 if chosen & set(WITH_KVM) else NOTHING_MORE


if __name__ == "__main__":
    raise SystemExit(main())
