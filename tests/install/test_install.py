"""The last commit, cloned afresh, installed and packaged, works with every checkout gone."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import manual
import pytest
from harness import TOP, host, unshared

BUILD_TIMEOUT_S = 1800
MAIN_JOB = """
    export VMM_HOME=$(mktemp -dp /var/tmp); cd $VMM_HOME; trap 'cd /; rm -r $VMM_HOME' EXIT
    echo hello | vmm --rootfs $root -i -- sh -c 'cat; exit 3' || echo status $?
    echo copied >in; vmm create box --rootfs $root --copy-in in:/in
    vmm exec box -- cp /in /out; vmm cp box:/out .; vmm rm box; cat out"""
MAIN_JOB_SAYS = ["hello", "status 3", "copied"]


@pytest.fixture(scope="module")
def place():
    """Holds what was installed and packaged. The lab can read /tmp."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        subprocess.run(["bash", "-ec", """
            git clone -q "$0" clone; mv "$(clone/tools/build deb)" vmm.deb
            cmake --install clone/build --prefix 'a prefix' >/dev/null
            cp --sparse=always clone/build/guest/rootfs.ext4 .; rm -rf clone
            """, TOP.as_uri()], cwd=name, check=True, timeout=BUILD_TIMEOUT_S)
        yield Path(name)


@pytest.fixture
def prefix(place, monkeypatch):
    monkeypatch.chdir(place)
    monkeypatch.setenv("PKG_CONFIG_PATH", str(place / "a prefix/lib/pkgconfig"))
    return place / "a prefix"


def with_no_checkout(place, script):
    hide = f"cd /; mount -t tmpfs none {shlex.quote(str(TOP))}"
    return host(TOP / "tools/lab", *unshared("-m", hide), "env", f"root={place}/rootfs.ext4",
                f"place={place}", "sh", "-ec", script).splitlines()


def test_the_prefix_runs_the_main_job_and_the_manuals_program_however_that_is_linked(place, prefix):
    program = manual.Example("library.md").files["example.c"]
    assert len(program.splitlines()) <= 30
    Path("example.c").write_text(program)
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.20)
        project(example C)
        find_package(vmm 0.1 REQUIRED)
        add_executable(by-cmake example.c)
        target_link_libraries(by-cmake vmm::vmm)
        add_executable(static example.c)
        target_link_libraries(static vmm::static)""")
    flags = shlex.split(host("pkg-config", "--cflags", "--libs", "vmm"))
    host("cc", "-Wall", "-Wextra", "-Werror", "example.c", *flags, "-o", "by-pkg-config")
    host("cmake", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}")
    host("cmake", "--build", "built")
    assert "libvmm" not in host("ldd", "built/static")

    assert with_no_checkout(place, f"""PATH="$place/a prefix/bin:$PATH"; {MAIN_JOB}
        LD_LIBRARY_PATH="$place/a prefix/lib" $place/by-pkg-config $root
        $place/built/by-cmake $root; $place/built/static $root; vmm ls -q
        """) == MAIN_JOB_SAYS + ["Linux", "status 0"] * 3


def test_the_libraries_offer_the_headers_calls_and_no_other_name(prefix):
    header = prefix / "include/vmm.h"
    declared = set(re.findall(r"^(?:int|void|bool|uint64_t|const char) \*?(vmm_\w+)\(",
                              header.read_text(), re.M))
    shared = host("nm", "-D", "--defined-only", "-j", prefix / "lib/libvmm.so.0").split()
    static = host("nm", "-g", "--defined-only", "-j", prefix / "lib/libvmm.a").split()
    assert {name.partition("@@VMM_")[0] for name in shared if "@@" in name} == declared
    assert {name for name in shared if "@@" not in name} == {f"VMM_0.{n}" for n in range(1, 8)}
    assert set(static) - {"vmm_installed_libexec"} == declared
    for language, standard in ("c", "c99"), ("c++", "c++11"):
        host("cc", "-x", language, f"-std={standard}", "-pedantic-errors", "-fsyntax-only", header)


def test_the_deb_installs_and_runs_the_main_job(place, prefix):
    host("apt-get", "install", "--simulate", "./vmm.deb")
    os.makedirs("system/var/lib/dpkg")
    host("dpkg", "--root=system", "--log=/dev/null", "--force-depends", "--force-not-root",
         "--force-bad-path", "--unpack", "vmm.deb")
    for path in ["bin/vmm-oci", "share/vmm/deploy/runtimeclass.yaml",
                 "libexec/vmm/vmlinux", "libexec/vmm/vmm-agent", "share/man/man1/vmm.1",
                 "libexec/vmm/vmm-convert", "libexec/vmm/vmm-compare", "libexec/vmm/vmm-port",
                 "libexec/vmm/kernel-digests",
                 "share/vmm/images/debian-dev.yaml", "share/bash-completion/completions/vmm",
                 "share/zsh/vendor-completions/_vmm"]:
        assert Path("system/usr", path).is_file()
    assert "libdir=/usr/lib\n" in Path("system/usr/lib/pkgconfig/vmm.pc").read_text()
    assert with_no_checkout(place, f"""
        mount -t overlay -o lowerdir=$place/system/usr:/usr none /usr; command -v vmm; {MAIN_JOB}
        """) == ["/usr/bin/vmm", *MAIN_JOB_SAYS]


def test_the_manual_has_every_command_and_option(prefix):
    result = subprocess.run(["man", "--warnings", "-l", prefix / "share/man/man1/vmm.1"],
                            capture_output=True, text=True, env={"MANWIDTH": "200"})
    overview = host(prefix / "bin/vmm", "--help")
    commands = re.findall(r"^  ([a-z][a-z-]*(?: [a-z]+)?)  +[a-z]", overview, re.M)
    assert (result.stderr, len(commands)) == ("", 49)
    for command in commands:
        options = re.findall(r"--[a-z-]+", host(prefix / "bin/vmm", *command.split(), "--help"))
        assert [word for word in [f"vmm {command}", *options] if word not in result.stdout] == []


LINES = {"vmm cre": "create", "vmm run --disk-s": "--disk-size", "vmm --root": "--rootfs",
         "vmm image pu": "pull", "vmm ssh-c": "ssh-config",
         "vmm volume l": "ls", "vmm volume rm sc": "scratch", "vmm logs box --fo": "--follow"}


@pytest.fixture
def shell_environment(prefix):
    environment = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "VMM_HOME": "state"}
    host("vmm", "volume", "create", "scratch", "--size", "16M", env=environment)
    yield environment
    shutil.rmtree("state")


def test_bash_completes_commands_options_and_names(prefix, shell_environment):
    script = prefix / "share/bash-completion/completions/vmm"
    host("shellcheck", "--shell=bash", script)
    for line, word in LINES.items():
        assert host("bash", "-c", """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _vmm vmm; echo "${COMPREPLY[@]}" """, script, *line.split(),
                    env=shell_environment) == f"{word}\n"


def test_zsh_completes_commands_options_and_names(prefix, shell_environment):
    for line, word in LINES.items():
        completed = host("timeout", "60", "zsh", "-fc", r"""
            zmodload zsh/zpty; zpty shell zsh -fi
            zpty -w shell "fpath+=(${(q)0}); autoload compinit; compinit -uD; bindkey -e"
            zpty -w shell "$1"$'\t\x01print -r -- BE""GIN \x05 E""ND'
            zpty -r shell seen '*BEGIN vmm * END*'; print -r -- $seen
            """, prefix / "share/zsh/site-functions", line, env=shell_environment)
        assert re.search(r"BEGIN (vmm .*?)=? END", completed)[1].split()[-1] == word
