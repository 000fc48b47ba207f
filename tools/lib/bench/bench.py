"""tools/bench: runs each step of the chosen works in a process and a directory of its own."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import chart
import results
from contenders import Guest, Peer, load_peers, vmm
from method import output_of
from results import sheet
from works import MACHINES, NATIVE, RUNTIMES, TWO_CPUS, Step, Work, list_works

LAB = Path(__file__).parents[2] / "lab"
LAB_ATTEMPTS = 3  # at a step in a lab with two CPUs, which may die


def prepare(build: Path, microsandbox: Path) -> None:
    """Copies what is timed to the current directory, since the checkout may be slow to read."""
    files = [build / name
             for name in ("vmm", "vmm-oci", "libexec", "guest/vmlinux", "guest/rootfs.ext4")]
    output_of(["cp", "-r", "--sparse=always", *map(str, [*files, microsandbox]), "/bin/true", "."])
    Path("libexec/vmlinux").hardlink_to("vmlinux")
    Path("debian.ext4").symlink_to(build / "guest/debian.ext4")  # read only to start programs
    os.environ.update(VMM_HOME="state", MSB_HOME=os.path.abspath("msb"))


def measure(name: str, work: Work, peers: list[Peer], rounds: int) -> None:
    sheet.begin(name, "native" if work.cpus == NATIVE
                else "emulated" if os.environ.get("VMM_LAB") else "hardware")
    if work.cpus != NATIVE:  # The first run hashes the kernel and the root, for all later logs.
        output_of(vmm(Guest("rootfs.ext4")))
    if work.sides not in (MACHINES, RUNTIMES):
        sheet.sides = work.sides
        work.run(rounds)
        return
    for peer in peers:
        if opponent := getattr(peer, work.sides[0]):
            sheet.sides = "vmm", peer.name
            work.run(opponent, rounds)


def take_step(step: Step, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory, contextlib.chdir(directory):
        prepare(options.build, options.microsandbox)
        try:
            step.run()
        except subprocess.SubprocessError as error:
            raise SystemExit(f"bench: {error}") from None


def delegate(name: str, number: int, cpus: int, has_kvm: bool) -> bool:
    """Has this program take the step, where it can be taken."""
    words = [sys.executable, "-BE", __file__, f"--step={name}:{number}", *sys.argv[1:]]
    if cpus == NATIVE:
        return subprocess.run(words).returncode == 0
    # The TAP, its server and any mount exist only in namespaces of the step's own.
    isolate = ["unshare", "--net", "--mount"]
    if has_kvm and os.geteuid():
        isolate += ["--map-current-user", "--keep-caps"]
    variables = {"VMM_LAB_CPUS": str(cpus), **os.environ}
    for attempt in range(LAB_ATTEMPTS if cpus == TWO_CPUS and not has_kvm else 1):
        if attempt:
            print(f"bench: {name} begins again", file=sys.stderr)
        if subprocess.run([str(LAB), *isolate, *words], env=variables).returncode == 0:
            return True
    return False


def record(options: argparse.Namespace, peers: dict[str, Peer]) -> None:
    rows = results.merge(options.json or options.build / "bench.json", results.read(sheet.path))
    picture = options.chart or options.build / "bench.svg"
    picture.write_text(chart.draw(rows, [peer.name for peer in peers.values()]))


def parse(peers: dict[str, Peer]) -> argparse.Namespace:
    works = ", ".join(list_works(Path(), Path()))
    parser = argparse.ArgumentParser(
        prog="tools/bench", description="Each cell is the median (least–most).")
    parser.add_argument("--step", help=argparse.SUPPRESS)
    parser.add_argument("--has-kvm", action="store_true", help=argparse.SUPPRESS)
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


def main() -> None:
    peers = load_peers()
    options = parse(peers)
    opponents = [peers[name] for name in options.peer or peers]
    steps = {name: [*work.preparations,
                    Step(partial(measure, name, work, opponents, options.rounds or work.rounds),
                         work.cpus)]
             for name, work in list_works(options.build, options.stock).items()}
    sheet.path = options.stock / "results.json"
    if options.step:
        name, number = options.step.split(":")
        take_step(steps[name][int(number)], options)
        return
    record(options, peers)  # so that a file that will not do is refused before any work
    failures = []
    for name in options.work or steps:
        if not all(delegate(name, number, step.cpus, options.has_kvm)
                   for number, step in enumerate(steps[name])):
            failures.append(name)
        record(options, peers)
    if failures:
        raise SystemExit(f"bench: these works have failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
