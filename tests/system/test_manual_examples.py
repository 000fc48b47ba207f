"""
The example that opens each page of the manual does what the page shows. It runs in a network with
no route out, where every name leads to a mock server, and a mock registry has the image busybox.
"""

import os
import shlex
from pathlib import Path

import manual
import pytest
from bundles import write_image
from conftest import fresh_product
from harness import BUILD, TOP, host, in_the_lab
from managers import podman_command

MARKS = {"kubernetes.md": [pytest.mark.slow, in_the_lab], "library.md": [pytest.mark.slow],
         "machines.md": [pytest.mark.slow]}


@pytest.fixture(scope="module")
def busybox(shared_world):
    """The image as an archive. The mock web server's files are laid out as a registry's."""
    archive = write_image(shared_world.files / "busybox.tar", "docker.io/library/busybox:latest")
    host("sh", "-ec", """
        layout=$PWD/busybox.tar.layout; mkdir -p v2/library/busybox; cd v2/library/busybox
        mkdir blobs manifests
        for blob in "$layout"/blobs/sha256/*; do cp "$blob" "blobs/sha256:${blob##*/}"; done
        cp "blobs/$(grep -o 'sha256:[0-9a-f]*' "$layout/index.json")" manifests/latest
        """, cwd=shared_world.files)
    return archive


@pytest.fixture(scope="module")
def product(installation):
    """The pages share a state directory, so that the image is pulled only once."""
    with fresh_product(installation) as product:
        product.share_digests(product.kernel, product.root)
        yield product


def write_script(name, *words):
    Path("bin", name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    Path("bin", name).chmod(0o755)


def set_up_podman(product, busybox):
    """Wrappers keep all that Podman and vmm-oci store inside the test's own directories."""
    podman = podman_command(Path.cwd(), Path.cwd() / "bin/vmm-oci")
    write_script("sudo")
    write_script("podman", "env", f"PATH={os.environ['PATH']}", *podman)
    write_script("vmm-oci", "env", f"VMM_HOME={product.state}", product.home / "vmm-oci")
    host(*podman, "load", "-qi", busybox)


@pytest.mark.parametrize("page", [pytest.param(page, marks=MARKS.get(page, []))
                                  for page in manual.PAGES if page not in manual.OUTSIDE_THE_LAB])
def test_a_page_shows_what_its_example_does(page, product, busybox, world, vmm):
    os.mkdir("bin")
    os.makedirs("build/guest")
    os.symlink(product.root, "build/guest/rootfs.ext4")
    os.symlink(BUILD / "guest/debian.ext4", "debian.ext4")
    write_script("pkg-config", "sh", "-c", f"echo -I{TOP}/vmm/include {product.home}/libvmm.so.0"
                 f" -Wl,-rpath,{product.home}")
    if page == "kubernetes.md":
        set_up_podman(product, busybox)
    try:
        manual.Example(page).run(**world.options(
            PATH=f"{Path.cwd()}/bin:{product.home}:/usr/bin:{os.environ['PATH']}",
            HOME=os.getcwd(), VMM_HOME=product.state, VMM_REGISTRY="127.0.0.1:8080",
            PYTHONPATH=TOP / "sdk/python", PYTHONDONTWRITEBYTECODE="1",
            VMM_LIBRARY=product.home / "libvmm.so.0"))
    finally:
        product.clean_up()
