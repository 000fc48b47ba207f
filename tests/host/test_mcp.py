"""What `vmm mcp` answers while its sandbox is still on its way."""

import json
import os
import signal
import socket

import pytest
from harness import assert_refused, finish, read_until, wait_until
from processes import children


@pytest.fixture
def ask(vmm):
    """The image comes from a registry that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as registry:
        process = vmm.begin("mcp", "--image", f"127.0.0.1:{registry.getsockname()[1]}/slow")

        def ask(message):
            text = message if isinstance(message, bytes) else json.dumps(message).encode()
            with open(process.stdin.fileno(), "wb", closefd=False) as stream:
                stream.write(text + b"\r\n")
            return json.loads(read_until(process.stdout, b"\n"))

        yield ask
        result = finish(process)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    wait_until(lambda: vmm.leftovers() == [])


@pytest.mark.parametrize("asked, agreed", [("2024-11-05", "2024-11-05"), ("3000", "2025-11-25")])
def test_a_version_is_agreed(ask, asked, agreed):
    answer = ask({"id": "a", "method": "initialize", "params": {"protocolVersion": asked}})
    assert (answer["id"], answer["result"]["protocolVersion"]) == ("a", agreed)


def test_each_bad_message_gets_its_error_and_the_next_is_served(ask):
    for message, id, code in [
            (b"{", None, -32700), (b"\xff", None, -32700), (b"[]", None, -32600),
            ({"id": 1}, 1, -32600), ({"id": {}, "method": "ping"}, None, -32600),
            ({"id": 2, "method": "ping", "params": {"a": "\0"}}, 2, -32600),
            ({"id": 3, "method": "resources/list"}, 3, -32601),
            ({"id": 4, "method": "tools/call", "params": {"name": "other"}}, 4, -32602),
            (b" " * (40 << 20) + b"{}", None, -32600)]:
        answer = ask(message)
        assert (answer["id"], answer["error"]["code"]) == (id, code)
    unanswered = b'\n{"method": "notifications/initialized"}\n{"id": 9, "result": {}}\n'
    assert ask(unanswered + b'{"id": 5, "method": "ping"}') == {
        "jsonrpc": "2.0",
        "id": 5,
        "result": {},
    }


def test_a_sandbox_that_cannot_be_made_ends_the_server_with_the_cause(vmm):
    assert_refused(vmm.attempt("mcp"), "--image")
    process = vmm.begin("mcp", "--rootfs", "absent.ext4")
    assert process.wait() == 125
    assert_refused(finish(process), "absent.ext4")


def test_nothing_outlives_a_server_that_ends_itself(vmm):
    """A stopped cleanup process cannot leave in time by luck."""
    with socket.create_server(("127.0.0.1", 0)) as registry:
        process = vmm.begin("mcp", "--image", f"127.0.0.1:{registry.getsockname()[1]}/gone")
        connection, _ = registry.accept()
        cleanup, = (pid for pid in children(process.pid)
                    if os.path.samefile(f"/proc/{pid}/exe", f"/proc/{process.pid}/exe"))
        os.kill(cleanup, signal.SIGSTOP)
    connection.close()
    assert process.wait() == 125
    with pytest.raises(ProcessLookupError):
        os.kill(cleanup, signal.SIGCONT)
