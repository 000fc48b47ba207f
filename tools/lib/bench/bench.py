"""tools/bench: picks the works, and gives them a directory to run in."""

import argparse
import contextlib
import os
import tempfile
from pathlib import Path

import machines
import sandboxes
from method import output_of, print_heading

AGAINST_QEMU = {"start": (machines.measure_start, 15), "memory": (machines.measure_memory, 3),
                "io": (machines.measure_io, 5)}
AGAINST_MICROSANDBOX = {"exec": (sandboxes.compare_exec, 31), "run": (sandboxes.compare_run, 11),
                        "cp": (sandboxes.compare_copy, 1)}
AGAINST_ITSELF = {"stream": (sandboxes.compare_stream, 1), "ls": (sandboxes.compare_ls, 15)}
WORKS = [*AGAINST_QEMU, *AGAINST_MICROSANDBOX, *AGAINST_ITSELF]


def prepare(build: Path, microsandbox: Path) -> None:
    """Copies what is timed to the current directory, since the checkout may be slow to read."""
    files = [build / name for name in ("vmm", "libexec", "guest/vmlinux", "guest/rootfs.ext4")]
    output_of(["cp", "-r", "--sparse=always", *map(str, [*files, microsandbox]), "/bin/true", "."])
    Path("libexec/vmlinux").hardlink_to("vmlinux")
    os.environ.update(VMM_HOME="state", MSB_HOME=os.path.abspath("msb"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("microsandbox", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(WORKS)}; by default all")
    parser.add_argument("--rounds", type=int, help="by default as in docs/performance.md")
    options = parser.parse_intermixed_args()
    chosen = set(options.work or WORKS)
    if not chosen <= set(WORKS):
        parser.error(f"the works are {', '.join(WORKS)}")

    where = "an EMULATED host" if os.environ.get("VMM_LAB") else "this host's own KVM"
    print(f"Measured on {where}: Linux {os.uname().release}, CPUs: {os.cpu_count()}.")
    print("Each cell is the median (least–most).")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory, contextlib.chdir(directory):
        prepare(options.build, options.microsandbox)
        if chosen & AGAINST_QEMU.keys():
            print_heading("Work", "vmm", "QEMU microvm", "vmm ÷ QEMU")
        for name, (measure, rounds) in AGAINST_QEMU.items():
            if name in chosen:
                machines.run(measure, options.build, options.rounds or rounds)
        for works, heading in [
            (AGAINST_MICROSANDBOX, ["vmm", "microsandbox", "vmm ÷ microsandbox"]),
            (AGAINST_ITSELF, ["The larger", "The smaller", "Larger ÷ smaller"]),
        ]:
            if chosen & works.keys():
                print_heading("Work", *heading)
            for name, (compare, rounds) in works.items():
                if name in chosen:
                    compare(options.rounds or rounds)


if __name__ == "__main__":
    main()
