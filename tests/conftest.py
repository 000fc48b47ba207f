import contextlib
import os
import resource
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("containers", "harness", "world")
from harness import BUILD, MIB, Product, host  # noqa: E402
from world import World  # noqa: E402


@pytest.fixture(scope="session")
def installation():
    """The checkout may be slow to read, or closed to other users, so the tests use a copy."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name in "VMM_REGISTRY", "DOCKER_CONFIG":
        os.environ.pop(name, None)
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        home = Path(name)
        (home / "guest").mkdir()
        host("cp", "-r", BUILD / "libexec", BUILD / "tests", home)
        host("cp", BUILD / "vmm", BUILD / "vmm-oci", BUILD / "libvmm.so.0", home)
        host("cp", BUILD / "guest/vmlinux", BUILD / "guest/bzImage", home / "guest")
        # cp would read the holes too, which the lab's shared files do not show.
        host("e2image", "-ra", BUILD / "guest/rootfs.ext4", home / "rootfs.ext4")
        for tool in "churn", "hog", "vsock_peer":
            host("debugfs", "-wR", f"write tests/{tool} bin/{tool}", "rootfs.ext4", cwd=home)
        host("chmod", "-R", "a+rX", home)
        yield home


@contextlib.contextmanager
def fresh_product(installation):
    with tempfile.TemporaryDirectory(dir=installation) as directory:
        os.chmod(directory, 0o755)
        product = Product(installation, Path(directory, "state"))
        yield product
        product.clean_up()


@pytest.fixture
def vmm(installation, monkeypatch):
    """Each test has a state directory of its own, and starts in an empty directory."""
    with fresh_product(installation) as product:
        directory = product.state.with_name("work")
        directory.mkdir()
        monkeypatch.chdir(directory)
        monkeypatch.delenv("VMM_HOME", raising=False)
        yield product


@pytest.fixture
def as_user(vmm):
    """What to run vmm under, so that it is not root."""
    os.mkdir(vmm.state)
    if os.geteuid():
        return []
    host("chown", "54321", ".", vmm.state)
    return ["setpriv", "--reuid=54321", f"--regid={os.stat('/dev/kvm').st_gid}", "--clear-groups"]


@pytest.fixture
def fill(vmm):
    """Puts the state directory on a small file system, and gives a function that fills it."""
    def fill():
        with open(vmm.state / "filler", "ab", 0) as filler, pytest.raises(OSError):
            while True:
                filler.write(bytes(MIB))

    vmm.state.mkdir()
    host("mount", "-t", "tmpfs", "-o", "size=64M,mode=700", "none", vmm.state)
    yield fill
    vmm.clean_up()
    host("umount", vmm.state)


@pytest.fixture(scope="module")
def shared_sandbox(installation):
    with fresh_product(installation) as product:
        yield product.create("box", "--disk-size", "1G")


@pytest.fixture
def box(shared_sandbox, vmm):
    """A sandbox that a module's tests share, which spares each a boot."""
    return shared_sandbox


@pytest.fixture(scope="module")
def shared_world(installation):
    with tempfile.TemporaryDirectory(dir=installation) as directory:
        world = World(Path(directory))
        yield world
        world.close()


@pytest.fixture
def world(shared_world):
    """A small internet, which has heard nothing yet."""
    shared_world.forget()
    return shared_world
