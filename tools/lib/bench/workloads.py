"""Real programs in a guest, against other monitors: elapsed time, and the host's CPU time."""

import contextlib
import json
import shutil
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from contenders import SERVER_ADDRESS, SERVER_NAME, SERVER_PORT, Machine, vmm, with_debian
from method import Sample, between_marks, compare, output_of, running
from network import named_server, tap

GUEST_MIB = 512
SOURCES = Path(__file__).parents[3]
GCC = "gcc -O2 -D_GNU_SOURCE -c"
TESTS = "test_csv test_fileio test_glob test_textwrap"
NPM, REGISTRY = "node npm/bin/npm-cli.js", f"http://{SERVER_NAME}:{SERVER_PORT}"
PACKAGES = 10
LONGEST_S = 300  # for a command on an emulated host


def add_sources(files: Path, stock: Path) -> None:
    for folder in "devices", "vmm/base", "vmm/monitor/io":
        shutil.copytree(SOURCES / folder, files, dirs_exist_ok=True)


def add_project(files: Path, stock: Path) -> None:
    """The registry's packages have the files of the first that npm itself depends on."""
    shutil.copytree(stock / "npm", files / "npm")
    registry = stock / "registry"
    registry.mkdir()
    folders = sorted((files / "npm/node_modules").glob("[a-z]*"))[:PACKAGES]
    for folder in folders:
        manifest = {"name": folder.name, "version": "1.0.0"}
        package = Path("packages", folder.name)
        shutil.copytree(folder, package, ignore=shutil.ignore_patterns("node_modules"))
        (package / "package.json").write_text(json.dumps(manifest))
        with tarfile.open(registry / f"{folder.name}.tgz", "w:gz") as archive:
            archive.add(package, "package")
        version = dict(manifest, dist={"tarball": f"{REGISTRY}/{folder.name}.tgz"})
        (registry / folder.name).write_text(json.dumps(
            {"name": folder.name, "dist-tags": {"latest": "1.0.0"},
             "versions": {"1.0.0": version}}))
    (files / "package.json").write_text(json.dumps(
        {"dependencies": {folder.name: "1.0.0" for folder in folders}}))


@dataclass
class Workload:
    """Its commands run in the top folder of a disk of its own."""

    title: str
    warm_up: str  # reads the programs in, and is not timed
    command: str
    add_files: Callable[[Path, Path], None] | None = None  # gets that folder and the stock
    has_network: bool = False


WORKLOADS = {
    "gcc": Workload("A build with gcc", f"{GCC} state.c",
                    f"{GCC} virtqueue.c virtio_mmio.c virtio_net.c serial.c", add_sources),
    "python": Workload("A Python test suite", f"python3 -m test --list-cases {TESTS}",
                       f"python3 -m test {TESTS}"),
    # Debian's root is read-only, and has no file of hosts to mount over.
    "npm": Workload("`npm install`",
                    f"mount -t tmpfs etc /etc; echo $1 {SERVER_NAME} >/etc/hosts; {NPM} --version",
                    f"{NPM} install --registry {REGISTRY} --no-audit --no-update-notifier",
                    add_project, has_network=True),
}


def make_disk(name: str, stock: Path) -> None:
    """A console is slow, so the output is shown only after a failure."""
    workload, files = WORKLOADS[name], Path("files")
    (files / "tmp").mkdir(parents=True)
    if workload.add_files:
        workload.add_files(files, stock)
    (files / "run").write_text(f"""cd /mnt; export HOME=/mnt TMPDIR=/mnt/tmp
        quietly() {{ (eval "$2") </dev/null >/tmp/log 2>&1 || {{ tail -n 30 /tmp/log; exit 1; }}; }}
        quietly "$1" '{workload.warm_up}'
        echo began; quietly "$1" '{workload.command}'; echo ended\n""")
    output_of(["mke2fs", "-qFt", "ext4", "-b", "4096", "-E", "lazy_itable_init=0", "-d", "files",
               "disk.ext4", "96M"])
    output_of(["tar", "--sparse", "-cf", str(stock / f"{name}.tar"), "disk.ext4"])


def compare_workload(name: str, stock: Path, peer: Machine, rounds: int) -> None:
    """vmm reaches the registry through its gateway, and a peer that has none over a TAP."""
    workload = WORKLOADS[name]
    guest = replace(with_debian(["mount /dev/vdc /mnt", "sh /mnt/run $SERVER"], "disk.ext4"),
                    network="user" if workload.has_network else None, memory_mib=GUEST_MIB)

    def measure(machine: Machine) -> Sample:
        output_of(["tar", "--no-same-owner", "-xf", "disk.tar"])
        times, _ = between_marks(machine(guest), LONGEST_S)
        return {f"{workload.title}, elapsed (ms)": 1000 * times.elapsed_s,
                f"{workload.title}, host CPU time (ms)": 1000 * times.cpu_s}

    shutil.copy(stock / f"{name}.tar", "disk.tar")
    with contextlib.ExitStack() as ending:
        if workload.has_network:
            shutil.copytree(stock / "registry", "registry", dirs_exist_ok=True)
            ending.enter_context(tap())
            ending.enter_context(named_server())
            ending.enter_context(running(
                ["sh", "-c", 'exec "$@" 2>registry.log', "sh", sys.executable, "-um", "http.server",
                 "--protocol=HTTP/1.1", "--directory=registry", f"--bind={SERVER_ADDRESS}",
                 str(SERVER_PORT)], b"Serving"))
        compare(lambda: measure(vmm), lambda: measure(peer), rounds)
