"""What an agent expects of a machine, in a Debian image on the full kernel."""

import os
from pathlib import Path

import pytest
from conftest import fresh_product
from harness import BUILD, TIMEOUT_S, TOP, Sandbox, host

pytestmark = pytest.mark.slow
NETWORK = "--allow web.test --secret TOKEN@api.test".split()
PATIENT = ["--boot-timeout", str(TIMEOUT_S), "--agent-timeout", str(TIMEOUT_S)]
SOURCES = "deb [trusted=yes] https://api.test/served ./"


@pytest.fixture(scope="module")
def stocked(installation):
    """A product that has the image "machine" and the full kernel."""
    with fresh_product(installation) as product:
        product.state.mkdir()
        host("cp", "-a", "--sparse=always", BUILD / "guest/state/images", product.state)
        added = [installation / "guest" / name for name in ("vmlinux-full", "modules-full.cpio")]
        for file in added:
            host("cp", BUILD / "guest" / file.name, file)
        yield product
        for file in added:
            file.unlink()


@pytest.fixture
def vmm(vmm, stocked):
    yield stocked
    stocked.clean_up()


@pytest.fixture(scope="module")
def repository(shared_world):
    """Serves the package "greeter". Gives the options for a command of vmm's that can reach it."""
    host("sh", "-ec", r"""mkdir -p p/DEBIAN p/usr/bin served
        printf '#!/bin/sh\necho greetings\n' >p/usr/bin/greeter; chmod -R 755 p
        printf 'Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n' \
            >p/DEBIAN/control
        dpkg-deb --root-owner-group -b p served; cd served; apt-ftparchive packages . >Packages
        """, cwd=shared_world.files)
    return shared_world.options(TOKEN="the-real-value", SSL_CERT_FILE=shared_world.authority)


def test_cloud_init_sets_a_machine_up_once(vmm, world, repository):
    Path("config").write_text(f"""#cloud-config
apt: {{preserve_sources_list: true}}
write_files:
  - {{path: /etc/apt/sources.list, content: "{SOURCES}"}}
  - {{path: /etc/note, content: "caf\u00e9", permissions: "0640"}}
package_update: true
packages: [greeter]
users:
  - {{name: ada, groups: [sudo], shell: /bin/bash}}
runcmd:
  - greeter >>/var/ran
  - 'curl -H "Authorization: $TOKEN" https://api.test/hello'
""", "utf-8-sig", newline="\r\n")
    vmm.do("create", "box", "--image", "machine", "--kernel", "full", "--cloud-init", "config",
           *NETWORK, *PATIENT[2:], **repository)
    box = Sandbox(vmm, "box")
    assert box.shell("cat /var/ran /etc/note; stat -c ' %a' /etc/note") == (
        "greetings\ncaf\u00e9 640\n")
    assert box.shell("id -Gn; echo $HOME", "-u", "ada") == "ada sudo\n/home/ada\n"
    assert world.heard("web")[-1]["headers"]["Authorization"] == "the-real-value"
    os.remove("config")
    vmm.do("stop", "box", "--timeout", str(TIMEOUT_S))
    vmm.do("start", "box", **repository)
    assert box.shell("cat /var/ran") == "greetings\n"


def test_a_failure_of_cloud_inits_fails_the_creation(vmm):
    Path("config").write_text("#cloud-config\nruncmd: ['echo the cause; exit 7']\n")
    result = vmm.attempt("create", "box", "--image", "machine", "--cloud-init", "config")
    assert result.returncode == 125 and vmm.leftovers() == []
    assert b"cloud-init has failed" in result.stderr and b"runcmd" in result.stderr
    assert b"the cause" in result.stderr


def test_packages_are_installed_by_a_build_and_by_hand(vmm, repository):
    Path("it.yaml").write_text(f"""
        base: machine
        files: [{{to: /etc/apt/sources.list, text: "{SOURCES}"}}]
        packages: [greeter]""")
    vmm.do("image", "build", "it.yaml", "it", *NETWORK, **repository)
    assert vmm.do("--image", "it", *NETWORK, "--", "sh", "-ec", """greeter
        { dpkg -r greeter; ! greeter; apt install -y greeter; } >/dev/null 2>&1; greeter
        """, **repository) == "greetings\n" * 2
    vmm.do("image", "rm", "it")


def test_the_development_definition_gives_a_whole_machine(vmm, world, repository):
    # The stand-in for its base has the packages already, and nowhere to look for more.
    Path("base.yaml").write_text("base: machine\ncommands: [': >/etc/apt/sources.list']")
    vmm.do("image", "build", "base.yaml", "debian:12")
    vmm.do("image", "build", TOP / "guest/images/debian-dev.yaml", "dev")
    vmm.do("create", "box", "--image", "dev", "--init", "--memory", "1G", *PATIENT, *NETWORK,
           **repository)
    box = Sandbox(vmm, "box")
    assert box.shell("uname -r; systemctl is-system-running").endswith("-vmm-full\nrunning\n")

    assert box.shell(r"""
        printf '#include <stdio.h>\nint main(void) { return puts("gcc") < 0; }' | gcc -xc -; ./a.out
        python3 -c 'import ssl, sqlite3; print("python")'; node -p '"node"'
        """) == "gcc\npython\nnode\n"
    assert box.shell("""systemd-run --quiet --wait --pipe -p DynamicUser=yes -p MemoryMax=50M \
        -p PrivateNetwork=yes -p IPAddressDeny=any grep -c : /proc/net/dev""") == "1\n"
    assert box.shell("""
        mke2fs -qt ext4 disk 16M >/dev/null; mount -o loop disk /mnt; echo loop >/mnt/f; umount /mnt
        fuse2fs disk /mnt; cat /mnt/f; findmnt -no FSTYPE /mnt; fusermount3 -u /mnt
        """) == "loop\nfuse.ext4\n"
    assert box.shell("""modprobe dummy; ip link add made type macvlan 2>/dev/null || true
        rmmod dummy; cut -d' ' -f1 /proc/modules""") == "macvlan\n"
    assert box.shell(r"""
        mkdir context; cd context; cp /bin/busybox .
        printf '%s\n' 'FROM scratch' 'COPY busybox /bin/' \
            'RUN ["busybox", "--install", "/bin"]' 'RUN echo served >/index.html' >Dockerfile
        docker build -qt app . >/dev/null
        docker run -dp 8080:80 --memory 64m --name web app httpd -f -h / >/dev/null 2>&1
        curl -s --retry 60 --retry-all-errors --retry-delay 1 127.0.0.1:8080
        docker run --rm --link web app wget -qO- web; docker rm -f web
        """) == "served\nserved\nweb\n"
    (world.files / "large").write_bytes(bytes(1 << 20))
    assert box.shell("docker run --rm app wget -qO- http://web.test/large | wc -c") == "1048576\n"

    vmm.do("stop", "box", "--timeout", str(TIMEOUT_S))
    assert [event for event in box.events("console") if "FAILED" in event["text"]] == []
