"""Runs the built product."""

import contextlib
import fcntl
import json
import os
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parent.parent
BUILD = TOP / "build"
TIMEOUT_S = 400  # an emulated host on a busy machine is very slow
MIB = 1 << 20
CLONED_PROGRAMS = (
    "vmm: warning: clones share the keys and random state inside these running programs: ")

# Such a lab often crashes if one guest wakes while another's kernel is being cached.
IS_IN_LAB_WITH_SEVERAL_CPUS = bool(os.environ.get("VMM_LAB")) and os.cpu_count() > 1

in_the_lab = pytest.mark.skipif(
    not os.environ.get("VMM_LAB"), reason="it changes cgroups, users or devices, so only in the lab"
)


class Product:
    """A private copy of the build, which anybody may read."""

    def __init__(self, home, state):
        self.home = home
        self.state = state
        self.program = home / "vmm"
        self.kernel = home / "guest/vmlinux"
        self.root = home / "rootfs.ext4"
        self.started = []

    def helper(self, name):
        return self.home / "tests" / name

    def start(self, *words, under=(), root=True, **options):
        """ROOT is an image, True for the small one, or None."""
        source = ["--rootfs", self.root if root is True else root] if root else []
        if not self.state.exists() and (root or "--rootfs" in words):
            built = [word for word in words if isinstance(word, Path) and BUILD in word.parents]
            self.share_digests(self.kernel, self.root, *source[1:], *built)
            link_kernels(self.home, self.state)
        if IS_IN_LAB_WITH_SEVERAL_CPUS:
            self.cached_kernels()
        # No test may reach for a real registry, or with its user's credentials.
        options["env"] = {"VMM_HOME": self.state, "VMM_REGISTRY": "127.0.0.1:1",
                          "DOCKER_CONFIG": self.state, **options.get("env", os.environ)}
        streams = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process = subprocess.Popen(
            [*under, self.program, *source, *map(os.fspath, words)],
            **{**streams, "bufsize": 0, **options},
        )
        self.started.append(process)
        return process

    def share_digests(self, *files):
        """With all other tests, since an emulated host is slow to compute them."""
        (self.state / "digests").mkdir(0o700, parents=True)
        (self.home / "digests").mkdir(exist_ok=True)
        for file in files:
            with contextlib.suppress(OSError):
                name = "digests/{0.st_dev:x}-{0.st_ino:x}".format(os.stat(file))
                (self.home / name).touch()
                os.link(self.home / name, self.state / name)

    def run(self, *words, input=b"", **options):
        return finish(self.start(*words, **options), input)

    def shell(self, script, *words, **options):
        """The output of a script that succeeds, and of which vmm has nothing to say."""
        result = self.run(*words, "--", "sh", "-ec", script, **options)
        assert (result.returncode, result.stderr.decode()) == (0, "")
        return result.stdout.decode()

    def start_script(self, script, *words, **options):
        """Returns when the script has printed "ready"."""
        process = self.start(*words, "--", "sh", "-c", script, **options)
        read_until(process.stdout, b"ready\n")
        return process

    def boot_bare(self, name, *words, **options):
        return self.run("--kernel", self.helper(f"{name}.elf"), *words, **options)

    def begin(self, *words, **options):
        """Starts any other command than run."""
        return self.start(*words, root=None, **options)

    def attempt(self, *words, **options):
        return self.run(*words, root=None, **options)

    def do(self, *words, **options):
        """The output of a command that succeeds with no message, but to name what it clones."""
        result = self.attempt(*words, **options)
        said = re.sub(f"{CLONED_PROGRAMS}.*\n", "", result.stderr.decode())
        assert (result.returncode, said) == (0, ""), result.stderr.decode()
        return result.stdout.decode()

    def ask(self, *words):
        return json.loads(self.do(*words, "--json"))

    def verify(self, log, *words):
        result = self.attempt("audit", "verify", "-", "--json", *words, input=log)
        assert result.stderr == b""
        audit = json.loads(result.stdout)
        assert result.returncode == ["finished", "unfinished", "altered"].index(audit["verdict"])
        return audit

    def states(self):
        return {sandbox["name"]: sandbox["state"] for sandbox in self.ask("ls")}

    def create(self, name, *words, **options):
        assert self.do("create", name, "--rootfs", self.root, *words, **options) == ""
        return Sandbox(self, name)

    def layers(self):
        """The inodes of all layers in the state directory."""
        return {path.stat().st_ino for path in self.state.glob("*/*/*.layer")}

    def leftovers(self):
        """All in the state directory but logs, images and volumes, and our live helpers."""
        found = [str(path) for path in self.state.glob("sandboxes/*")]
        found += [str(path) for path in self.state.glob("*/.*")]
        with self.kernel_cache_at_rest():
            return found + [f"{path.name} {words}" for path, words in self.live_helpers()]

    @contextlib.contextmanager
    def kernel_cache_at_rest(self):
        """Waits for the process that caches a kernel, and keeps another from starting."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(FileNotFoundError):
                fcntl.flock(stack.enter_context(open(self.state / "kernels/lock")), fcntl.LOCK_SH)
            yield

    def cached_kernels(self):
        with self.kernel_cache_at_rest():
            return list_kernels(self.state)

    def live_helpers(self):
        """Each one's directory in /proc, and its command line, whatever its state directory."""
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = (path / "cmdline").read_bytes()
                if words.startswith(bytes(self.home / "libexec")):
                    yield path, words

    def is_state_in_use(self):
        for path, _ in self.live_helpers():
            with contextlib.suppress(OSError):
                if b"VMM_HOME=%s\0" % bytes(self.state) in (path / "environ").read_bytes():
                    return True
        return False

    def with_rogue(self, helper, replacing):
        """An environment in which a helper of the tests stands in for one of vmm's."""
        shutil.copytree(self.home / "libexec", "libexec")
        shutil.copy(self.helper(helper), f"libexec/{replacing}")
        os.symlink(self.kernel, "libexec/vmlinux")
        return {"VMM_LIBEXEC": os.path.abspath("libexec")}

    def clean_up(self):
        for process in self.started:
            process.kill()
            process.wait()
        for part, words in ("pools", ["pool", "rm"]), ("sandboxes", ["rm"]):
            if names := [path.name for path in self.state.glob(f"{part}/[!.]*")]:
                self.attempt(*words, "--force", *names)
        # What tidies up after a killed process writes to the directory that is about to go.
        wait_until(lambda: not self.is_state_in_use())
        link_kernels(self.state, self.home)


def list_kernels(state):
    return sorted(path for path in state.glob("kernels/*") if path.name not in ("lock", "draft"))


def link_kernels(source, destination):
    """Tests share their cached kernels, so that most resume one, as most of a user's runs do."""
    for path in list_kernels(source):
        with contextlib.suppress(OSError):
            (destination / "kernels").mkdir(0o700, exist_ok=True)
            os.link(path, destination / "kernels" / path.name)


class Sandbox:
    def __init__(self, vmm, name):
        self.vmm = vmm
        self.name = name

    def start(self, script, *words, **options):
        return self.vmm.begin("exec", self.name, *words, "--", "sh", "-c", script, **options)

    def run(self, script, *words, input=b"", **options):
        return finish(self.start(script, *words, **options), input)

    def shell(self, script, *words, **options):
        return self.vmm.do("exec", self.name, *words, "--", "sh", "-ec", script, **options)

    def detach(self, script, *words):
        """Returns the command's id."""
        return self.shell(script, "-d", *words).strip()

    def ask(self, command):
        return self.vmm.ask(command, self.name)

    def log(self):
        return self.vmm.do("audit", "show", self.name, "--json").encode()

    def events(self, *kinds):
        lines = self.vmm.do("logs", self.name, "--json").splitlines()
        return [event for event in map(json.loads, lines) if not kinds or event["event"] in kinds]

    def verdict(self):
        return self.vmm.verify(self.log())["verdict"]

    def processes(self, name):
        return self.shell(f"pidof {name} || true").split()

    def state(self):
        return self.ask("inspect")["state"]

    def churn(self, mib=8, pause_us=50_000):
        """Starts the helper of that name, and returns its id once it has made a round."""
        task = self.vmm.do("exec", self.name, "-d", "--", "churn", str(mib), str(pause_us),
                           "/churn").strip()
        reader = self.vmm.begin("attach", self.name, task)
        read_until(reader.stdout, b"0\n")
        reader.kill()
        return task

    def end_churn(self, task):
        """It must have found no wrong byte, and lost none of its output."""
        self.vmm.do("kill", self.name, task, "-s", "USR1")
        rounds = self.vmm.do("attach", self.name, task).split()
        assert rounds == list(map(str, range(len(rounds))))

    def kill(self, role):
        """Kills its "supervisor" or its "monitor", and waits until the monitor has gone."""
        info = self.ask("inspect")
        pidfds = {name: os.pidfd_open(info[f"{name}_pid"]) for name in {role, "monitor"}
                  if info[f"{name}_pid"]}
        signal.pidfd_send_signal(pidfds[role], signal.SIGKILL)
        for pidfd in pidfds.values():
            assert select.select([pidfd], [], [], TIMEOUT_S)[0]
            os.close(pidfd)


def plant(vmm, name, **fields):
    """A record as a supervisor leaves it when its host goes down."""
    fields = {"format": 1, "id": f"{len(name):020}", "lasting": 1, "state": 1, "config.name": name,
              "config.cpus": 1, "config.memory_bytes": 64 * MIB, "config.log_bytes": MIB, **fields}
    directory = vmm.state / "sandboxes" / name
    directory.mkdir(parents=True)
    (directory / "record").write_text("".join(f"{k}={v}\0" for k, v in fields.items() if v) + "\0")
    (directory / "root.layer").touch()
    return directory


def finish(process, input=None):
    stdout, stderr = process.communicate(input, timeout=TIMEOUT_S)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def pick(event, *keys):
    return tuple(event.get(key) for key in keys)


def assert_refused(result, *phrases, status=125):
    """One line of ours, with these phrases in it."""
    message = result.stderr.decode()
    assert result.returncode == status, message
    assert message.startswith("vmm: ") and message.count("\n") == 1, message
    assert [phrase for phrase in phrases if phrase not in message] == [], message


def read_until(stream, mark):
    """Reads no further than the mark."""
    fd = stream if isinstance(stream, int) else stream.fileno()
    seen = b""
    while not seen.endswith(mark):
        assert select.select([fd], [], [], TIMEOUT_S)[0], f"no {mark} in {seen}"
        byte = os.read(fd, 1)
        assert byte, f"no {mark} in {seen}"
        seen += byte
    return seen


def wait_until(condition):
    """For what no descriptor announces."""
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def unshared(namespaces, script):
    """A prefix for a command: runs the script first, in new namespaces where it has all power."""
    user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    return ["unshare", namespaces, *user, "sh", "-ec", f'{script}; exec "$@"', "-"]


def with_room(path, free_mib):
    """A prefix for a command: it finds so much of 64 MiB free there. vmm keeps 4 for guests."""
    return unshared("-m", f"""mkdir -p {path}; mount -t tmpfs -o size=64m - {path}
        fallocate -l {64 - free_mib}m {path}/filler""")


def host(*words, **options):
    """The output of a program of the host's that succeeds."""
    result = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT_S, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def sparse_file(path, size):
    with open(path, "wb") as file:
        file.truncate(size)
    return path
