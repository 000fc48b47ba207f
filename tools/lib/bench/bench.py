"""tools/bench: runs each step of the chosen works in a process and a directory of its own."""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import chart
import results
from contenders import Guest, Peer, fill_caches, vmm_options
from journal import count_samples, journal
from method import HOST, STATE, output_of
from peers import PEERS
from results import sheet
from works import AGAINST_PEERS, NATIVE, RUNTIMES, TWO_CPUS, Step, Work, list_works

LAB = Path(__file__).parents[2] / "lab"
MOST_FRUITLESS_LABS = 3  # in a row
FROZEN_S = 150  # with no attempt at a sample: longer than one that hangs


def pack(build: Path, stock: Path) -> None:
    """The lab is slow to read the checkout, and would read all the holes of the root as well."""
    output_of(["tar", "--sparse", "-cf", str(stock / "programs.tar"), "-C", "/bin", "true",
               "-C", str(build), "vmm", "vmm-oci", "libexec",
               "-C", "guest", "vmlinux", "rootfs.ext4"])


def prepare(build: Path, stock: Path) -> None:
    """Puts what is timed in the current directory."""
    output_of(["tar", "--no-same-owner", "--record-size=1M", "-xf", str(stock / "programs.tar")])
    Path("libexec/vmlinux").hardlink_to("vmlinux")
    Path("debian.ext4").symlink_to(build / "guest/debian.ext4")  # read only to start programs
    os.environ.update(VMM_HOME=STATE, MSB_HOME=os.path.abspath("msb"))


def measure(name: str, work: Work, options: argparse.Namespace) -> None:
    rounds = options.rounds or work.rounds
    sheet.begin(name, "native" if work.cpus == NATIVE else HOST)
    if work.cpus != NATIVE:
        fill_caches(*vmm_options(Guest("rootfs.ext4")))
    if work.sides not in AGAINST_PEERS:
        sheet.sides = work.sides
        work.run(rounds)
        return
    if work.sides == RUNTIMES:
        shutil.copytree(options.stock / "microsandbox", "microsandbox", symlinks=True)
    for peer in opponents(name, options):
        for program in peer.programs:
            shutil.copy(shutil.which(program) or program, ".")
        sheet.sides = "vmm", peer.name
        work.run(getattr(peer, work.sides[0]), rounds)


def opponents(work: str, options: argparse.Namespace) -> list[Peer]:
    return [peer for word, peer in PEERS.items() if word in options.peer and work in peer.works]


def find_obstacle(peer: Peer, has_kvm: bool) -> str | None:
    if missing := [program for program in peer.programs if not shutil.which(program)]:
        return f"the PATH has no {' and no '.join(missing)}"
    return "it needs root" if peer.needs_root and has_kvm and os.geteuid() else None


def choose_peers(options: argparse.Namespace) -> list[str]:
    """One that cannot be run is an error if it was asked for, and otherwise gets a warning."""
    chosen = []
    for word in options.peer or PEERS:
        peer = PEERS[word]
        if not (obstacle := find_obstacle(peer, options.has_kvm)):
            chosen.append(word)
        elif options.peer:
            raise SystemExit(f"bench: {peer.name} cannot be run, since {obstacle}")
        elif not options.work or set(options.work) & set(peer.works):
            print(f"bench: {peer.name} is left out, since {obstacle}", file=sys.stderr)
    return chosen


def take_step(step: Step, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory, contextlib.chdir(directory):
        try:
            prepare(options.build, options.stock)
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
    words = [sys.executable, "-BE", __file__, f"--step={name}:{number}", *sys.argv[1:],
             *(f"--peer={peer}" for peer in options.peer)]
    variables = {"VMM_LAB_CPUS": str(cpus), **os.environ}
    if cpus != NATIVE:
        # The TAP, its server and any mount exist only in namespaces of the step's own.
        as_user = ["--map-current-user", "--keep-caps"] if options.has_kvm and os.geteuid() else []
        words = [str(LAB), "unshare", "--net", "--mount", *as_user, *words]
    if cpus == TWO_CPUS and not options.has_kvm and variables["VMM_LAB_CPUS"] != "1":
        return outlast_labs(words, variables, options.stock / f"{name}.journal")
    return subprocess.run(words, env=variables).returncode == 0


def record(options: argparse.Namespace) -> None:
    rows = results.merge(options.json or options.build / "bench.json", results.read(sheet.path))
    picture = options.chart or options.build / "bench.svg"
    picture.write_text(chart.draw(rows, [peer.name for peer in PEERS.values()]))


def parse() -> argparse.Namespace:
    works = ", ".join(list_works(Path(), Path()))
    parser = argparse.ArgumentParser(
        prog="tools/bench", description="Each cell is the median (least–most).")
    parser.add_argument("--step", help=argparse.SUPPRESS)
    parser.add_argument("--has-kvm", action="store_true", help=argparse.SUPPRESS)
    for hidden in "build", "stock":
        parser.add_argument(hidden, type=Path, help=argparse.SUPPRESS)
    parser.add_argument("work", nargs="*", help=f"any of {works}; by default all")
    parser.add_argument("--rounds", type=int, help="by default, each work has its own number")
    parser.add_argument("--peer", action="append", choices=PEERS,
                        help="by default, all that can be run")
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
    options = parse()
    works = list_works(options.build, options.stock)
    steps = {name: [*work.preparations, Step(partial(measure, name, work, options), work.cpus)]
             for name, work in works.items()}
    sheet.path = options.stock / "results.json"
    if options.step:
        name, number = options.step.split(":")
        journal.open(options.stock / f"{name}.journal")
        take_step(steps[name][int(number)], options)
        return
    options.peer = choose_peers(options)
    record(options)  # so that a file that will not do is refused before any work
    pack(options.build, options.stock)
    failures = []
    for name in options.work or steps:
        if works[name].sides in AGAINST_PEERS and not opponents(name, options):
            print(f"bench: {name} is left out, since none of its peers is run", file=sys.stderr)
        elif not all(delegate(name, number, step.cpus, options)
                     for number, step in enumerate(steps[name])):
            failures.append(name)
        record(options)
    if failures:
        raise SystemExit(f"bench: these works have failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
