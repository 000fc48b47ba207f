"""Each trusted program confines itself. tests/unit/test_confine.c tests what that denies."""

import re
from pathlib import Path

from containers import tar
from disks import Stored, changed_copy, make_disk, write
from harness import plant, read_until
from processes import status_of, threads_of
from stand_in import StandIn

CAP_SYS_MODULE = 16


def assert_confined(pid):
    for thread in threads_of(pid):
        assert (thread["Seccomp"], thread["NoNewPrivs"]) == (["2"], ["1"])
        assert not int(thread["CapPrm"][0], 16) >> CAP_SYS_MODULE & 1
    assert re.search(r"core file size +[01] +[01] ", Path(f"/proc/{pid}/limits").read_text())


def test_the_supervisor_and_its_resolver_are_confined(vmm, world):
    box = StandIn(vmm, world, "--rootfs", vmm.root, "--allow", "web.test")
    assert box.curl("http://web.test/hello") == "hello\n"
    resolver = box.helper("vmm-resolve")
    assert_confined(box.supervisor)
    assert_confined(resolver)
    assert int(status_of(resolver)["CapPrm"][0], 16) == 0
    box.end()


def test_the_server_is_confined(vmm):
    server = vmm.begin("serve", "--listen", "0", "--key-file", "key")
    read_until(server.stderr, b"serving on")
    assert_confined(server.pid)


def test_each_tool_is_confined(vmm):
    traced = {"under": "strace -ff -o trace -e execve,seccomp -s 4096".split()}
    Path("root.tar").write_bytes(tar("file"))
    vmm.do("image", "import", "root.tar", "it", **traced)
    vmm.do("audit", "key", **traced)
    Stored(vmm, make_disk("base"), changed_copy("base", write("/new", b""))).attempt(**traced)
    vmm.attempt("snapshot", "import", "root.tar", "it", **traced)
    plant(vmm, "box")
    vmm.attempt("cp", "root.tar", "box:/", **traced)
    traces = [path.read_text() for path in Path().glob("trace.*")]
    confined = {name for trace in traces if re.search(r"FLAG_SPEC_ALLOW.* = 0", trace)
                for name in re.findall(r'execve\(".*?/libexec/vmm-(\w+)"', trace)}
    assert confined >= {"image", "audit", "diff", "snapshot", "copy"}
