"""What the server's clients cannot lose by accident: the operator's sandboxes, and a timeout."""

import os
import time

import pytest
from serving import own_name, plant_own, plant_stopped, serve

HOUR_MS = 3600_000


@pytest.fixture
def server(vmm):
    return serve(vmm, "--allow", "*.test", "--max-sandboxes", "2")


def names(answer):
    return [sandbox["sandboxID"] for sandbox in answer.json]


def timeout_of(server, name):
    return server.call("GET", f"/sandboxes/{name}").json["vmm"]["timeout"]


def test_code_that_kills_all_that_is_listed_spares_the_operators_sandboxes(server, vmm):
    own = plant_own(vmm, 1)
    plant_stopped(vmm, "mine", 2)
    plant_stopped(vmm, "forked", 3, ["vmm.serve.template=t", "vmm.serve.ports=open"])
    plant_stopped(vmm, own_name(4), 4)
    operators = [own_name(4), "forked", "mine"]

    assert names(server.call("GET", "/v2/sandboxes")) == [own]
    assert server.call("DELETE", f"/sandboxes/{own}").status == 204
    for name in operators:
        path = f"/sandboxes/{name}"
        server.call("DELETE", path).refuses(403, name, "vmm rm")
        server.call("POST", f"{path}/timeout", {"timeout": 1}).refuses(403, "--ttl")
        for route in "pause", "connect":
            server.call("POST", f"{path}/{route}", {"memory": False}).refuses(403, "vmm stop")
        server.call("POST", f"{path}/connect", {"timeout": 300})
        assert timeout_of(server, name) is None
    assert names(server.call("GET", "/vmm/sandboxes")) == operators
    server.call("GET", "/", key=None, Host="80-forked.localhost").refuses(401)
    server.call("POST", "/sandboxes", {"templateID": "t"}).refuses(404, "no template")


def test_the_operators_sandboxes_do_not_count_against_the_limit(vmm):
    plant_stopped(vmm, "mine")
    server = serve(vmm, "--rootfs", "/dev/null", "--max-sandboxes", "1")
    server.call("POST", "/sandboxes", {"templateID": "base"}).refuses(400, "/dev/null")


def test_our_own_route_removes_any_sandbox_but_not_a_newer_one_of_its_name(server, vmm):
    plant_stopped(vmm, "mine", 7)
    server.call("DELETE", f"/vmm/sandboxes/mine?id={6:020}").refuses(409, "another")
    assert server.call("DELETE", f"/vmm/sandboxes/mine?id={7:020}").status == 204
    assert vmm.states() == {}


@pytest.mark.parametrize("body", [None, {}, {"timeout": None}, {"timeout": 0}, {"timeout": 300}])
def test_one_that_cannot_wake_keeps_its_disk_and_the_time_that_it_had_left(server, vmm, body):
    name = plant_own(vmm, labels=["vmm.serve.pause-at=1", f"vmm.serve.timeout-ms={10 * HOUR_MS}",
                                  f"vmm.serve.saved-ms={9 * HOUR_MS}"])
    assert server.call("POST", f"/sandboxes/{name}/connect", body).status >= 400
    assert timeout_of(server, name) == {"action": "kill", "leftMs": 9 * HOUR_MS, "runs": False}
    assert vmm.ask("inspect", name)["expires_at"] is None


def test_one_that_an_older_server_paused_has_its_whole_timeout_left(server, vmm):
    name = plant_own(vmm, labels=["vmm.serve.pause-at=1", f"vmm.serve.timeout-ms={10 * HOUR_MS}"])
    assert timeout_of(server, name)["leftMs"] == 10 * HOUR_MS


def test_a_timeout_that_is_missing_empty_or_zero_is_refused(server, vmm):
    path = f"/sandboxes/{plant_own(vmm)}"
    for body in None, {}, {"timeout": None}, {"timeout": ""}, {"timeout": 0}:
        server.call("POST", f"{path}/timeout", body).refuses(400, "timeout")
    server.call("POST", f"{path}/fork", {"timeout": 0}).refuses(400, "at once")


def test_removed_sandboxes_are_listed_with_the_latest_first(server, vmm):
    logs = vmm.state / "logs"
    logs.mkdir(exist_ok=True)
    for number, name in enumerate([*(f"gone.{n}" for n in range(101)), "gone.0", "here"]):
        (log := logs / f"{name}.{number:020}.jsonl").touch()
        os.utime(log, (time.time(), number))
    (logs / "notes.txt").touch()
    plant_stopped(vmm, "here")
    found = server.call("GET", "/vmm/removed").json
    assert (found["total"], len(found["latest"])) == (101, 100)
    assert found["latest"][:2] == [
        {"sandboxID": "gone.0", "removedAt": "1970-01-01T00:01:41.000Z"},
        {"sandboxID": "gone.100", "removedAt": "1970-01-01T00:01:40.000Z"}]
