"""Makes OCI bundles and images, and runs vmm-oci."""

import json
import os
import subprocess
from pathlib import Path

from containers import busybox, entry, layout_of, tar
from harness import finish, host


def write_image(path, name, **config):
    """An OCI archive of BusyBox."""
    applets = set(host("/bin/busybox", "--list").split()) - {"busybox"}
    files = tar(entry("etc/passwd", data=b"root:x:0:0::/root:/bin/sh\n", mode=0o644),
                entry("tmp", "directory", mode=0o1777))
    layout = layout_of(
        f"{path}.layout", tar(*busybox(*sorted(applets))), files, Env=["PATH=/bin"], **config
    )
    layout.tag(layout.tags.pop("latest"), name)
    host("tar", "-cf", path, "-C", layout.path, ".")
    return path


def make_spec(*arguments):
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "hostname": "inside",
        "process": {"args": list(arguments), "cwd": "/", "env": ["PATH=/bin"]},
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")]
        },
    }


def change(spec, changes):
    """Each key is a path with slashes. A value of None removes what is there."""
    for path, value in changes.items():
        *above, last = path.split("/")
        place = spec
        for key in above:
            place = place[int(key)] if isinstance(place, list) else place.setdefault(key, {})
        place.pop(last) if value is None else place.update({last: value})
    return spec


class Runtime:
    """With its states and its configuration in the current directory."""

    def __init__(self, vmm, under=()):
        self.vmm = vmm
        self.command = [*under, vmm.home / "vmm-oci", "--root", os.path.abspath("states"),
                        "--config", os.path.abspath("config")]
        self.environment = {**os.environ, "VMM_HOME": str(vmm.state)}
        Path("root/bin").mkdir(parents=True)

    def begin(self, *words, **options):
        streams = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.vmm.started.append(subprocess.Popen(
            [*self.command, *words], env=self.environment, bufsize=0, **{**streams, **options}))
        return self.vmm.started[-1]

    def attempt(self, *words):
        return finish(self.begin(*words))

    def do(self, *words):
        result = self.attempt(*words)
        assert (result.returncode, result.stderr.decode()) == (0, "")
        return result.stdout.decode()

    def prepare(self, *arguments, **changes):
        Path("config.json").write_text(json.dumps(change(make_spec(*arguments), changes)))

    def create(self, name, *words):
        """Returns a pipe with the container's output."""
        process = self.begin("create", *words, name, stderr=subprocess.STDOUT)
        assert process.wait() == 0, process.stdout.read()
        return process.stdout

    def state(self, name):
        return json.loads(self.do("state", name))

    def configure(self, name, text):
        Path("config", name).parent.mkdir(parents=True, exist_ok=True)
        Path("config", name).write_text(text)

    def clean_up(self):
        for path in Path("states").glob("*"):
            self.do("delete", "--force", path.name)
