"""A build with VMM_CORE_ONLY needs few libraries, runs sandboxes, and names what it lacks."""

import os
import re
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, TOP, host


@pytest.fixture(scope="module")
def core():
    """With no optimization, since that compiles three times as fast. The lab can read /tmp."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        host("cmake", "-S", TOP, "-B", name, "-DVMM_CORE_ONLY=ON", "-DCMAKE_BUILD_TYPE=Debug",
             "-DCMAKE_C_FLAGS_DEBUG=", f"-DCMAKE_INSTALL_PREFIX={name}/prefix")
        host("cmake", "--build", name, "--parallel", str(os.cpu_count()))
        os.symlink(BUILD / "guest", f"{name}/guest")
        host("cmake", "--install", name)
        yield Path(name)


def test_it_looks_for_seven_libraries_and_no_other(core):
    cache = (core / "CMakeCache.txt").read_text()
    found = re.findall(r":FILEPATH=\S*/lib([\w-]+)\.(?:a|so)$", cache, re.M)
    assert set(found) == {"cap-ng", "jansson", "seccomp", "sodium", "uring", "xxhash", "yaml"}
    assert "llhttp" not in cache.lower()


def test_it_runs_sandboxes_and_names_each_part_that_it_lacks(core):
    lacking = {
        "image import . app": "support for images",
        "--image app -- true": "support for images",
        "--rootfs $root --allow a.test -- true": "the network gateway",
        "diff box": "the diff",
        "cp box:/file .": "copying of files",
        "mcp --rootfs $root": "the MCP server",
        "serve": "the HTTP server",
    }
    script = f"""
        export VMM_HOME=$(mktemp -dp /var/tmp) VMM_REGISTRY=127.0.0.1:1
        cd $VMM_HOME; trap 'vmm rm -f box; cd /; rm -r $VMM_HOME' EXIT
        vmm --rootfs $root -- sh -c 'echo hello; exit 3' || echo status $?
        vmm create box --rootfs $root -m 64; vmm exec box -- sh -c 'echo kept >/file'
        vmm stop box; vmm start box; vmm sleep box; vmm exec box -- cat /file
        {"; ".join(f"! vmm {words} 2>&1 || exit" for words in lacking)}
        vmm rm box; vmm ls -q"""
    lines = host(TOP / "tools/lab", "env", f"root={BUILD}/guest/rootfs.ext4",
                 f"PATH={core}/prefix/bin:/usr/bin:/bin", "sh", "-ec", script).splitlines()
    assert lines[:3] == ["hello", "status 3", "kept"]
    assert [re.sub(r"^vmm: .*this vmm lacks (.*), since .*", r"\1", line)
            for line in lines[3:]] == list(lacking.values())
