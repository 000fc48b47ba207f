import os
import resource
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
from harness import BUILD, Product, host  # noqa: E402


@pytest.fixture(scope="session")
def installation():
    """The checkout may be slow to read, or closed to other users, so the tests use a copy."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        home = Path(name)
        (home / "guest").mkdir()
        host("cp", "-r", BUILD / "vmm", BUILD / "libexec", BUILD / "tests", home)
        host("cp", BUILD / "guest/vmlinux", BUILD / "guest/bzImage", home / "guest")
        host("cp", "--sparse=always", BUILD / "guest/rootfs.ext4", home)
        host("debugfs", "-wR", "write tests/vsock_peer bin/vsock_peer", "rootfs.ext4", cwd=home)
        host("chmod", "-R", "a+rX", home)
        yield home


@pytest.fixture
def vmm(installation, monkeypatch):
    """Each test starts in an empty directory of its own."""
    product = Product(installation)
    directory = tempfile.mkdtemp(dir=installation)
    monkeypatch.chdir(directory)
    yield product
    for process in product.started:
        process.kill()
        process.wait()
    shutil.rmtree(directory)
