from serving import KEY


def test_the_e2b_package_works_unmodified(server, station, node):
    station.do("create", "mine", "--image", "small:1", "--memory", "96M")
    node("e2b.js", E2B_API_URL=server.url, E2B_SANDBOX_URL=server.url, E2B_API_KEY=KEY,
         OUTSIDE_PORT=server.outside_port)
    assert server.call("GET", "/v2/sandboxes").json == []
    (mine,) = server.call("GET", "/vmm/sandboxes").json
    assert (mine["sandboxID"], mine["state"], mine["vmm"]["timeout"]) == ("mine", "running", None)
    station.empty()


def test_the_mcp_sdk_gets_a_sandbox_that_goes_when_it_does(station, node):
    node("mcp.js", VMM_COMMAND=station.command)
    assert station.names() == station.names("snapshot") == []
