"""Sandboxes from images, and images from sandboxes."""

import os
import signal
from pathlib import Path

import pytest
from containers import (Server, busybox, disk_of, entry, layout_of, list_disk, read_disk,
                        serve_layout, stored, tar)
from harness import TOP, Sandbox, assert_refused, read_until, wait_until
from processes import children

TOOLS = busybox(*"sh echo cat id rm ln df sleep stat xargs seq wc touch hostname mkdir".split())
ACCOUNTS = [entry("etc/passwd", data=b"root:x:0:0::/root:/bin/sh\napp:x:1000:50::/home/app:/\n"),
            entry("etc/group", data=b"staff:x:50:\naudio:x:29:app\n")]


def add(vmm, name, *entries, **config):
    layout = layout_of(f"layout-{len(os.listdir())}", tar(*entries), pack=bytes, **config)
    vmm.do("image", "import", layout.path, name)


def test_an_images_settings_apply_as_in_docker(vmm):
    script = 'echo $0 "$@" $A $B $PWD $HOME $(id -u) $(id -G)'
    add(vmm, "app", *TOOLS, *ACCOUNTS, Entrypoint=["sh", "-c", script], Cmd=["usual", "words"],
        Env=["A=1", "B=2"], WorkingDir="/not/there", User="app")
    assert vmm.do("--image", "app") == "usual words 1 2 /not/there /home/app 1000 50 29\n"
    vmm.do("volume", "create", "data", "--size", "16M")
    assert vmm.do("--image", "app:latest", "-e", "B=3", "-u", "0:29", "-w", "/new/in",
                  "-v", "data:/new", "other") == "other 1 3 /new/in /root 0 29\n"
    assert vmm.do("--image", "app", "--entrypoint", "echo") == "\n"
    assert vmm.do("--image", "app", "--entrypoint=", "--read-only", "--", "sh", "-c",
                  "echo $PWD $(hostname -i)") == "/not/there 127.0.0.1\n"


def test_an_image_that_is_one_program_is_pulled_and_runs(vmm):
    program = entry("echo", data=TOOLS[0][1], mode=0o755)
    layout = layout_of("layout", tar(program), Entrypoint=["/echo"], Cmd=["alone"], User="65532")
    layout.tag(layout.tags["latest"], "3.12")
    with Server(lambda request: serve_layout(layout, request)) as registry:
        assert vmm.do("--image", "python:3.12", env={"VMM_REGISTRY": registry.name}) == "alone\n"
    assert registry.seen[0].path == "/v2/library/python/manifests/3.12"
    assert vmm.do("--image", "python:3.12", "--read-only", "again") == "again\n"
    assert_refused(vmm.attempt("--image", "python:3.12", "--init", "/echo"), "--init needs")


@pytest.mark.slow
def test_linux_can_search_change_and_grow_what_was_written(vmm):
    add(vmm, "wide", *TOOLS, *(entry(f"d/{number:0250}") for number in range(8000)))
    found, size = vmm.do("--image", "wide", "--disk-size", "300M", "--", "sh", "-ec", """
        cd /d; printf '%0250d\\n' $(seq 0 40 7999) | xargs stat -c %s | wc -l
        seq 300 | xargs touch; rm $(seq 300); stat -fc %b /""").split()
    assert found == "200" and 240 << 8 < int(size) < 300 << 8


def test_a_sandbox_keeps_its_image_until_it_is_removed(vmm):
    add(vmm, "app", *TOOLS, "old", Entrypoint=["absent"], Env=["A=1"], WorkingDir="/bin", User="7")
    vmm.do("create", "box", "--image", "app")
    box, old = Sandbox(vmm, "box"), disk_of(vmm, "app")
    assert box.shell("echo $A $PWD $(id -u) $(($(stat -fc %a /) / 250000))") == "1 /bin 7 8\n"
    assert box.ask("inspect")["image_digest"] == vmm.ask("image", "inspect", "app")["digest"]
    vmm.do("stop", "box")
    assert vmm.ask("image", "ls")[0]["sandboxes"] == ["box"]
    assert_refused(vmm.attempt("image", "rm", "app"), "in use by the sandbox box")

    add(vmm, "app", "new")
    assert vmm.ask("image", "ls")[0]["sandboxes"] == []
    assert vmm.ask("image", "inspect", "app")["sandboxes"] == []
    assert box.ask("inspect")["image_digest"] != vmm.ask("image", "inspect", "app")["digest"]
    vmm.do("image", "rm", "app")
    vmm.do("gc")
    vmm.do("start", "box")
    assert box.shell("cat /old; echo $A") == "old1\n"
    vmm.do("rm", "box")
    vmm.do("gc")
    assert not old.exists() and not stored(vmm)


DEFINITION = """
base: base
environment: {PATH: "/opt/bin:$PATH", GREETING: "${WORD} $UNSET"}
workdir: $PLACE
files:
  - {from: tree, to: /srv/app/tree}
  - {from: link, to: /etc/deep/}
  - to: /opt/bin/greet
    mode: 0755
    text: |
      #!/bin/sh
      echo $GREETING "$@" $(id -u) $PWD
commands:
  - greet built >made; ln made twin; rm /doomed; echo secret-$((6 * 7)) >/key
  - [rm, /key]
  - |
    sleep 9999 >/held &
    printf 'a \\033[2J line\\n'
entrypoint: [greet]
user: 1000
"""


@pytest.mark.slow
def test_a_definition_is_built_in_a_sandbox_and_recorded(vmm):
    add(vmm, "base", *TOOLS, entry("doomed"), Cmd=["dropped"], WorkingDir="/srv", User="5",
        Env=["WORD=no", "WORD=hi", "PLACE=app", "GREETING=1", "GREETING=2"])
    Path("context/tree").mkdir(parents=True)
    Path("context/tree/file").write_text("copied")
    Path("context/link").symlink_to("tree/file")
    Path("context/it.yaml").write_text(DEFINITION)
    build = "image", "build", "context/it.yaml", "it", "--if-older-than", "7d"
    assert vmm.do(*build) == "a \\x1b[2J line\n" and vmm.leftovers() == []
    assert vmm.do("--image", "it") == "hi $UNSET 1000 /srv/app\n"

    found = read_disk(disk_of(vmm, "it"))
    assert found["/srv/app/twin"]["data"] == b"hi $UNSET built 0 /srv/app\n"
    assert found["/srv/app/twin"]["first"] == "/srv/app/made" and "/doomed" not in found
    assert found["/srv/app/tree/file"]["data"] == found["/etc/deep/link"]["data"] == b"copied"
    assert b"secret-42" not in disk_of(vmm, "it").read_bytes()
    base, image = vmm.ask("image", "ls")
    assert (image["definition"], image["base_digest"]) == (DEFINITION, base["digest"])
    assert image["created_at"] > base["created_at"]

    assert vmm.do(*build) == "" and vmm.ask("image", "ls")[1] == image
    Path("context/it.yaml").write_text("base: it\n")
    assert vmm.do(*build) == "" and vmm.ask("image", "ls")[1]["base_digest"] == image["digest"]
    assert list(list_disk(disk_of(vmm, "it"))) == list(found)


@pytest.mark.parametrize("step, options, status, phrase", [
    ("commands: ['echo why >&2; exit 3']", [], 125, "the command failed with status 3: why"),
    ("files: [{to: /bin, text: words}]", [], 125, "/bin"),
    ("packages: [git]", [], 125, "the base has no apt-get, apk or dnf"),
    ("commands: [sleep 9999]", ["--timeout=1s"], 124, "time limit"),
])
def test_a_step_that_fails_is_given_with_its_line(vmm, step, options, status, phrase):
    add(vmm, "it", *TOOLS)
    before = stored(vmm)
    Path("it.yaml").write_text(f"base: it\n{step}\n")
    result = vmm.attempt("image", "build", "it.yaml", "it", *options)
    assert_refused(result, "it.yaml, line 2:", phrase, status=status)
    assert stored(vmm) == before and vmm.leftovers() == []


def test_a_killed_build_takes_its_sandbox_along(vmm):
    add(vmm, "base", *TOOLS)
    Path("it.yaml").write_text("base: base\ncommands: [echo ready; sleep 9999]\n")
    process = vmm.begin("image", "build", "it.yaml", "it")
    read_until(process.stdout, b"ready\n")
    assert_refused(vmm.attempt("image", "rm", "base"), "in use by the sandbox build-")
    os.kill(*children(process.pid), signal.SIGKILL)
    wait_until(lambda: not vmm.leftovers())
    assert vmm.do("image", "ls", "-q") == "base\n"


def test_the_minimal_definition_builds(vmm):
    vmm.do("image", "import", vmm.root, "busybox:1.37")
    vmm.do("image", "build", TOP / "guest/images/minimal.yaml", "minimal")
    assert vmm.do("--image", "minimal", "-i", input=b"echo $PWD $LANG") == "/workspace C.UTF-8\n"
