"""tools/bench: picks the works, and gives them a directory to run in."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import audits
import chart
import counts
import density
import diffs
import fio
import images
import machines
import network
import podman
import results
import sandboxes
import server
import snapshots
from contenders import Peer, load_peers
from method import output_of
from results import sheet

NOTHING_MORE = 3  # an exit status, for tools/bench
ALONE, SIZES, WITH = ("vmm",), ("The larger", "The smaller"), ("With", "Without")
LAYERS = "The layer", "A raw disk"
MACHINES, RUNTIMES = ("machine",), ("runtime",)  # for sides: each peer that has that, in turn


@dataclass
class Work:
    sides: tuple[str, ...]
    run: Callable[..., None]  # gets the peer's machine or runtime, if any, and the rounds
    rounds: int
    part: str = "kvm"  # or "native" before that, or "afterwards"


def list_works(build: Path, stock: Path) -> dict[str, Work]:
    against_qemu = ("vmm", "QEMU microvm")
    return {
        "start": Work(MACHINES, machines.compare_start, 11),
        "run": Work(RUNTIMES, sandboxes.compare_run, 7),
        "launch": Work(ALONE, machines.show_launch, 11),
        "own-launch": Work(ALONE, partial(machines.show_own_launch, build), 31, "native"),
        "warm": Work(("vmm", "A cold run"), snapshots.compare_cold, 11),
        "clones": Work(("All", "One"), density.compare_clones, 3),
        "exec": Work(RUNTIMES, sandboxes.compare_exec, 21),
        "memory": Work(MACHINES, machines.compare_memory, 3),
        "idle": Work(ALONE, density.show_idleness, 2),
        "fio": Work(MACHINES, fio.compare_fio, 7),
        "layer": Work(LAYERS, fio.compare_layer, 7),
        "device": Work(("vmm", "fio"), partial(fio.compare_device, build), 3, "native"),
        "device-layer": Work(LAYERS, partial(fio.compare_device_layer, build), 5, "native"),
        "tap": Work(MACHINES, network.compare_tap, 5),
        "gateway": Work(MACHINES, network.compare_gateway, 5),
        "connections": Work(MACHINES, partial(network.compare_connections, build), 5),
        "traffic": Work(RUNTIMES, partial(network.compare_traffic, build), 5),
        "gateway-start": Work(WITH, network.compare_start, 31),
        "stdout": Work(RUNTIMES, sandboxes.compare_output, 1),
        "cp": Work(RUNTIMES, sandboxes.compare_copy, 3),
        "cp-files": Work(RUNTIMES, sandboxes.compare_small_copies, 1),
        "gcc": Work(MACHINES, machines.compare_gcc, 9),
        "counts": Work(MACHINES, counts.compare_counts, 1),
        "own-counts": Work(ALONE, counts.show_counts, 1),
        "stream": Work(SIZES, sandboxes.compare_stream, 1),
        "ls": Work(SIZES, sandboxes.compare_ls, 15),
        "create": Work(SIZES, partial(images.compare_create, stock / "images"), 21),
        "warm-size": Work(SIZES, snapshots.compare_sizes, 11),
        "fork": Work(SIZES, snapshots.compare_fork, 5),
        "warm-qemu": Work(against_qemu, snapshots.compare_qemu, 11),
        "migrate": Work(against_qemu, snapshots.compare_migration, 5),
        "clone-memory": Work(ALONE, snapshots.show_memory, 3),
        "log": Work(WITH, partial(audits.compare_exec, build), 501),
        "log-guest": Work(WITH, audits.compare_guest, 11),
        "serve": Work(("The server", "libvmm"), partial(server.compare_command, build), 201),
        "serve-load": Work(ALONE, server.show_load, 1),
        "serve-upload": Work(SIZES, server.compare_upload, 1),
        "oci": Work(ALONE, podman.show_run, 11),
        "oci-overhead": Work(ALONE, podman.show_overhead, 3),
        "import": Work(("vmm", "umoci and mke2fs"), images.compare_import, 5, "native"),
        "files": Work(SIZES, images.compare_files, 3, "native"),
        "verify": Work(ALONE, partial(audits.show_verify, build), 3, "native"),
        "diff": Work(("vmm", "`diff -r`"), partial(diffs.compare_diff, stock), 11, "afterwards"),
    }


def prepare(build: Path, microsandbox: Path) -> None:
    """Copies what is timed to the current directory, since the checkout may be slow to read."""
    files = [build / name
             for name in ("vmm", "vmm-oci", "libexec", "guest/vmlinux", "guest/rootfs.ext4")]
    output_of(["cp", "-r", "--sparse=always", *map(str, [*files, microsandbox]), "/bin/true", "."])
    Path("libexec/vmlinux").hardlink_to("vmlinux")
    Path("debian.ext4").symlink_to(build / "guest/debian.ext4")  # read only to start programs
    os.environ.update(VMM_HOME="state", MSB_HOME=os.path.abspath("msb"))


def lay_in_stock(part: str, chosen: list[str], stock: Path) -> None:
    """What one part makes for a later one."""
    if "diff" in chosen and part != "afterwards":
        (diffs.make_root if part == "native" else diffs.make_changes)(stock)
    if "create" in chosen and part == "native":
        os.environ["VMM_HOME"] = str(stock)
        images.make_images()


def perform(work: Work, peers: list[Peer], rounds: int) -> None:
    if work.sides not in (MACHINES, RUNTIMES):
        sheet.sides = work.sides
        work.run(rounds)
        return
    for peer in peers:
        if opponent := getattr(peer, work.sides[0]):
            sheet.sides = "vmm", peer.name
            work.run(opponent, rounds)


def parse(peers: dict[str, Peer]) -> argparse.Namespace:
    works = ", ".join(list_works(Path(), Path()))
    parser = argparse.ArgumentParser(
        prog="tools/bench", description="Each cell is the median (least–most).")
    parser.add_argument("part", choices=["native", "kvm", "afterwards", "record"],
                        help=argparse.SUPPRESS)
    for hidden in "build", "microsandbox", "stock":
        parser.add_argument(hidden, type=Path, help=argparse.SUPPRESS)
    parser.add_argument("work", nargs="*", help=f"any of {works}; by default all")
    parser.add_argument("--rounds", type=int, help="by default as in docs/performance.md")
    parser.add_argument("--peer", action="append", choices=peers, help="by default all")
    parser.add_argument("--json", type=Path, metavar="FILE",
                        help="add the figures to this file (default: build/bench.json)")
    parser.add_argument("--chart", type=Path, metavar="FILE",
                        help="draw all that it has here (default: build/bench.svg)")
    options = parser.parse_intermixed_args()
    if not set(options.work) <= set(works.split(", ")):
        parser.error(f"the works are {works}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def main() -> int:
    peers = load_peers()
    options = parse(peers)
    works = list_works(options.build, options.stock)
    chosen = options.work or list(works)
    sheet.path = options.stock / "results.json"
    if options.part == "record":
        rows = results.merge(options.json or options.build / "bench.json", results.read(sheet.path))
        picture = options.chart or options.build / "bench.svg"
        picture.write_text(chart.draw(rows, [peer.name for peer in peers.values()]))
        return 0
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory, contextlib.chdir(directory):
        prepare(options.build, options.microsandbox)
        if due := [name for name in chosen if works[name].part == options.part]:
            sheet.move_to("native" if options.part != "kvm"
                          else "emulated" if os.environ.get("VMM_LAB") else "hardware")
        failures = []
        for sheet.work in due:
            work = works[sheet.work]
            try:
                perform(work, [peers[name] for name in options.peer or peers],
                        options.rounds or work.rounds)
            except (SystemExit, subprocess.SubprocessError) as error:
                print(error, file=sys.stderr)
                failures.append(sheet.work)
        if failures:
            raise SystemExit(f"bench: these works have failed: {', '.join(failures)}")
        lay_in_stock(options.part, chosen, options.stock)
    needs_kvm = any(works[name].part != "native" for name in chosen)
    return 0 if needs_kvm else NOTHING_MORE


if __name__ == "__main__":
    raise SystemExit(main())
