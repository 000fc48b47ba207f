"""
The console in Chromium, with guests. With VMM_PICTURES set to a directory, it leaves the manual's
picture there. tests/host has the console's other tests.
"""

import json
import os

import pytest
from browser import Browser, Page
from harness import wait_until
from serving import KEY, Inside

MARKUP = "<img src=x onerror=alert(1)>\u202e"
OWN, MINE = "#sandboxes tr:first-child", "#sandboxes tr:last-child"


@pytest.fixture
def page(server):
    with Browser(loopback=True) as browser:
        yield Page(browser, server.url, follows_frames=False)


def toggle(page, row, state):
    page.click(f"{row} .toggle")
    wait_until(lambda: page.texts(f"{row} .state") == [state] and not page.count("[aria-disabled]"))


def has_event(page, words):
    return any(words in text for text in page.texts("#events .words"))


def test_sandboxes_come_back_as_they_were_after_a_sleep_a_stop_and_a_restart(page, server, station):
    station.do("create", "build", "--image", "small:1", "--memory", "96M", "--label", "team=web")
    page.enter("#key", KEY)
    page.click("#door button")
    wait_until(lambda: page.texts("#template option") == ["base", "small:1"])
    wait_until(lambda: page.is_shown("#inside"))
    page.enter("#minutes", "600")
    page.enter("#ending", "delete")
    page.click("#create button")
    wait_until(lambda: page.texts("#sandboxes .state") == ["running"] * 2 and page.count(".chosen"))
    name = page.text("#chosen")
    box = Inside(server, server.call("POST", f"/sandboxes/{name}/connect").json)

    assert box.run('echo "hello, world" | tee /dev/shm/note; wget -q http://example.com/')[0] == 1
    wait_until(lambda: has_event(page, "Task 1 ended with status 1") and page.count(".live") == 3)
    assert has_event(page, "Task 1 started: /bin/sh -c 'echo \"hello, world\" | tee")
    assert "A lookup of example.com for IPv4 was refused" in page.texts(".bad .words")
    if directory := os.environ.get("VMM_PICTURES"):
        wait_until(lambda: page.run("() => document.querySelector('polyline').points.length") > 5)
        page.photograph(f"{directory}/console.png", whole=True)
    box.run(f"echo '{MARKUP}' | tee /made")
    wait_until(lambda: has_event(page, r"stdout: <img src=x onerror=alert(1)>\u{202e}\n"))

    page.load()
    wait_until(lambda: page.is_shown("#inside"))
    page.enter("#minutes", "")
    toggle(page, OWN, "sleeping")
    toggle(page, MINE, "sleeping")
    assert page.count(".live") == 0
    page.click("#show-report")
    wait_until(lambda: page.count("iframe") and not page.is_shown("#report-status"))
    outer, page.context = page.context, page.frame_context
    wait_until(lambda: "/made" in page.run("() => document.body.textContent"))
    assert page.run("() => { try { parent.sessionStorage } catch { return origin } }") == "null"
    page.context = outer
    page.click("#close-report")
    assert page.complaints == [] and page.count("img") == 0

    with server.down():
        wait_until(lambda: page.texts("#sandboxes .state") == ["was sleeping"] * 2)
    wait_until(lambda: not page.is_shown("#connection"))
    toggle(page, OWN, "running")
    toggle(page, MINE, "running")
    assert box.run("cat /dev/shm/note") == (0, "hello, world\n")
    assert server.call("POST", f"/sandboxes/{name}/pause", {"memory": False}).status == 204
    station.do("stop", "build")
    wait_until(lambda: page.texts(".toggle") == ["Start"] * 2)
    toggle(page, OWN, "running")
    toggle(page, MINE, "running")
    timeout = server.call("GET", f"/sandboxes/{name}").json["vmm"]["timeout"]
    assert (timeout["action"], timeout["runs"]) == ("kill", True)
    assert 9.5 < timeout["leftMs"] / 3600e3 < 10
    assert json.loads(station.do("inspect", "build", "--json"))["expires_at"] is None

    for count in 1, 0:
        page.click(f"{OWN} .remove")
        page.click("#agree")
        wait_until(lambda: page.count("#sandboxes tr") == count)
    wait_until(lambda: page.text("#chosen-state") == "removed" and page.count("#removed li") >= 2)
    assert station.names() == []
