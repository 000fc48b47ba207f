"""The Python package, with real guests."""

import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import fresh_product
from harness import TOP, finish, read_until, wait_until

import vmm as package
from vmm import AsyncSandbox, Change, Sandbox


@pytest.fixture(scope="module")
def product(installation):
    with fresh_product(installation) as product, pytest.MonkeyPatch.context() as patch:
        product.share_digests(product.kernel, product.root)
        patch.setenv("VMM_HOME", str(product.state))
        patch.setenv("VMM_LIBRARY", str(installation / "libvmm.so.0"))
        yield product


@pytest.fixture(scope="module")
def sandbox(product):
    with Sandbox(rootfs=product.root, memory="128M", env={"GIVEN": "once"}, cwd="/tmp") as box:
        yield box
    assert product.leftovers() == []
    assert box.verify().state == "finished"


def test_a_run_gives_its_streams_and_status_or_an_exception(sandbox):
    result = sandbox.run(
        "echo $GIVEN $MORE $PWD; cat >&2; exit 3", env={"MORE": "é"}, input=b"\xff"
    )
    assert (result.status, result.stdout, result.stderr_bytes) == (3, "once é /tmp\n", b"\xff")
    data = os.urandom(1 << 20)
    assert sandbox.run(["cat"], input=data).stdout_bytes == data
    assert sandbox.run(["true"], input=data).status == 0
    with pytest.raises(package.CommandError, match="127.*not found"):
        sandbox.run(["absent"], check=True)
    with pytest.raises(TimeoutError) as caught:
        sandbox.run("sleep 1000", timeout=0.5)
    assert caught.value.result.status == 124
    assert "limit" in sandbox.run("yes", max_output=100).reason


def test_output_comes_while_a_command_runs_and_leaving_kills_it(sandbox):
    with sandbox.start(r"printf '\303'; read a; printf '\251%s' $a; sleep 1000", stdin=True) as one:
        assert one.read() == package.Output("stdout", b"\303", "")
        one.write("x\n")
        assert one.read().text == "éx"
    assert sandbox.run("while pidof sleep; do :; done").status == 0
    with sandbox.start("trap 'exit 7' TERM; echo; while :; do sleep 1; done 2>&-") as other:
        next(iter(other))
        other.send_signal()
        assert other.wait().status == 7


def test_files_go_in_and_out_and_a_broken_write_changes_nothing(sandbox, tmp_path):
    def pieces():
        yield b"x" * 300_000
        raise KeyError

    files = sandbox.files
    assert files.write("a/b", "old").path == "/tmp/a/b"
    for path in "a/b", "new/file":
        with pytest.raises(KeyError):
            files.write(path, pieces())
    assert (files.read_text("a/b"), files.exists("new")) == ("old", False)
    files.mkdir("a")
    assert files.move("a/b", b"a/\xff").size == 3
    assert [(one.name, one.owner) for one in files.list("a")] == [("\udcff", "root")]
    sandbox.copy_out("a", tmp_path)
    sandbox.copy_in(tmp_path / "a", "/back/a")
    assert files.read(b"/back/a/\xff") == b"old"
    os.symlink("/etc/passwd", tmp_path / "a/link")
    sandbox.copy_in(tmp_path / "a", "/back/b", exclude="?")
    sandbox.copy_out("/back/b", tmp_path / "inert")
    sandbox.copy_out("/back/b", tmp_path / "verbatim", verbatim=True)
    assert [os.listdir(tmp_path / name) for name in ("inert", "verbatim")] == [[], ["link"]]
    for path in "a", "/back":
        files.remove(path)
    with pytest.raises(FileNotFoundError):
        files.read("a")
    with pytest.raises(PermissionError):
        files.write("/etc/passwd", "", user="nobody")
    with pytest.raises(package.InvalidError, match="limit"):
        files.read("/bin/busybox", limit="1K")


def test_a_fork_goes_its_own_way_and_has_a_diff_and_a_log(sandbox, product):
    with sandbox.fork() as child:
        child.files.write("/etc/group", "changed\n")
        assert child.diff(paths="/etc") == [Change("modified", "/etc/group")]
        assert b"+changed\n" in child.patch()
        with pytest.raises(package.NoFileError, match="neither side"):
            child.diff(paths="/wrok")
        child.run("ln -s /etc/passwd /out")
        assert b"b/out" in child.patch(verbatim=True) and b"b/out" not in child.patch()
        assert "changed" not in sandbox.files.read_text("/etc/group")
    assert list(product.states()) == [sandbox.name]
    (record,) = [record for record in child.audit() if record["event"] == "file"]
    assert (record["action"], record["path"], record["source"]) == ("write", "/etc/group", "host")
    with pytest.raises(package.NotFoundError):
        child.run("true")


def test_options_of_every_type_reach_the_sandbox_and_its_output_limit_holds(product):
    with Sandbox(
        rootfs=product.root, memory="128M", append="given=1", read_only=True, log_size="1M",
        agent_timeout="none", boot_timeout=200, labels={"a": "b"}, max_output=100,
    ) as box:
        config = product.ask("inspect", box.name)["config"]
        assert {"append": "given=1", "read_only": True, "log_bytes": 1 << 20, "labels": ["a=b"],
                "agent_timeout_ms": None, "boot_timeout_ms": 200_000}.items() <= config.items()
        assert box.run("yes").reason.endswith("limit of 100 bytes; see max_output")
        assert len(box.run("yes | head -c 200", max_output="1K").stdout) == 200


def test_threads_share_a_sandbox(sandbox):
    def work(number):
        sandbox.files.write(f"/run/{number}", str(number))
        return int(sandbox.run(["cat", f"/run/{number}"]).stdout)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(12))) == list(range(12))


def test_asyncio_runs_commands_at_once_and_a_cancellation_kills_one(sandbox):
    async def main():
        async with AsyncSandbox.open(sandbox.name) as box:
            await box.run("mkfifo /run/fifo")
            heard, _ = await asyncio.gather(box.run("cat /run/fifo"), box.run("echo hi >/run/fifo"))
            async with await box.start("echo a; exit 2") as process:
                assert [output.text async for output in process] == ["a\n"]
                assert (await process.wait()).status == 2
            doomed = asyncio.create_task(box.run("echo >/run/fifo; sleep 1000"))
            await box.run("cat /run/fifo")
            doomed.cancel()
            await box.run("while pidof sleep; do :; done")
            return heard.stdout, doomed.cancelled(), await box.files.exists("/run/fifo")

    assert asyncio.run(main()) == ("hi\n", True, True)


@pytest.mark.parametrize("number, is_booting", [
    (signal.SIGINT, False), (signal.SIGKILL, False), (signal.SIGINT, True)])
def test_ctrl_c_or_a_kill_leaves_no_sandbox(product, number, is_booting):
    program = f"""if True:
        import vmm
        with vmm.Sandbox(rootfs="{product.root}", memory="64M", name="doomed") as box:
            print(flush=True)
            box.run("sleep 1000")"""
    process = subprocess.Popen([sys.executable, "-Bc", program], stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE, cwd=TOP / "sdk/python")
    directory = Path(product.state, "sandboxes/doomed")
    wait_until(directory.exists) if is_booting else read_until(process.stdout, b"\n")
    process.send_signal(number)
    assert finish(process).returncode == -number
    assert is_booting or number == signal.SIGKILL or not directory.exists()
    wait_until(lambda: not directory.exists())
