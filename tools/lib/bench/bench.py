"""tools/bench: runs each step of the chosen works in a process and a directory of its own."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import chart
import results
from contenders import Guest, Peer, load_peers, vmm
from journal import count_samples, journal
from method import output_of
from results import sheet
from works import MACHINES, NATIVE, RUNTIMES, TWO_CPUS, Step, Work, list_works

LAB = Path(__file__).parents[2] / "lab"
MOST_FRUITLESS_LABS = 3  # in a row
FROZEN_S = 150  # with no attempt at a sample: longer than one that hangs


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
        try:
            prepare(options.build, options.microsandbox)
            step.run()
        except subprocess.SubprocessError as error:
            raise SystemExit(f"bench: {error}") from None


def watch_lab(lab: subprocess.Popen[bytes], journal_file: Path) -> bool:
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return lab.wait(FROZEN_S / 10) == 0
        if time.time() - journal_file.stat().st_mtime > FROZEN_S:
            lab.kill()


def outlast_labs(words: list[str], variables: dict[str, str], journal_file: Path) -> bool:
    """Runs the step in one lab after another, for as long as that gets it further."""
    fruitless = 0
    while fruitless < MOST_FRUITLESS_LABS:
        journal_file.touch()
        before = count_samples(journal_file)
        with subprocess.Popen(words, env=variables) as lab:
            if watch_lab(lab, journal_file):
                return True
        print("bench: the work has stopped short in this lab", file=sys.stderr)
        fruitless = 0 if count_samples(journal_file) > before else fruitless + 1
    return False


def delegate(name: str, number: int, cpus: int, options: argparse.Namespace) -> bool:
    """Has this program take the step, where it can be taken."""
    words = [sys.executable, "-BE", __file__, f"--step={name}:{number}", *sys.argv[1:]]
    variables = {"VMM_LAB_CPUS": str(cpus), **os.environ}
    if cpus != NATIVE:
        # The TAP, its server and any mount exist only in namespaces of the step's own.
        as_user = ["--map-current-user", "--keep-caps"] if options.has_kvm and os.geteuid() else []
        words = [str(LAB), "unshare", "--net", "--mount", *as_user, *words]
    if cpus == TWO_CPUS and not options.has_kvm and variables["VMM_LAB_CPUS"] != "1":
        return outlast_labs(words, variables, options.stock / f"{name}.journal")
    return subprocess.run(words, env=variables).returncode == 0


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
    parser.add_argument("--rounds", type=int, help="by default, each work has its own number")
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
        journal.open(options.stock / f"{name}.journal")
        take_step(steps[name][int(number)], options)
        return
    record(options, peers)  # so that a file that will not do is refused before any work
    failures = []
    for name in options.work or steps:
        if not all(delegate(name, number, step.cpus, options)
                   for number, step in enumerate(steps[name])):
            failures.append(name)
        record(options, peers)
    if failures:
        raise SystemExit(f"bench: these works have failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
