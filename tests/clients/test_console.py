"""The console in Chromium. With VMM_PICTURES set to a directory, it leaves pictures there."""

import os

import pytest
from browser import Browser, Page
from harness import wait_until
from serving import KEY

MARKUP = "<img src=x onerror=alert(1)>\u202e"


@pytest.fixture
def page(server):
    with Browser(loopback=True) as browser:
        yield Page(browser, server.url)


def photograph(page, name):
    if directory := os.environ.get("VMM_PICTURES"):
        page.photograph(f"{directory}/{name}.png", whole=True)


def is_shown(page, selector):
    return page.run("s => document.querySelector(s).checkVisibility()", selector)


def sign_in(page, key):
    page.enter("#key", key)
    page.click("#door button")


def test_nothing_is_shown_without_the_key(page):
    assert is_shown(page, "#door") and not is_shown(page, "#inside")
    sign_in(page, "wrong é")
    wait_until(lambda: page.text("#problem") == "That is not the server's key.")
    assert not is_shown(page, "#inside")
    photograph(page, "door")
    sign_in(page, KEY)
    wait_until(lambda: is_shown(page, "#empty") and not is_shown(page, "#problem"))
    page.click("#leave")
    assert is_shown(page, "#door") and page.run("() => sessionStorage.length") == 0


def test_the_policy_lets_no_text_become_markup_or_script(page):
    attempts = """() => [() => { document.body.innerHTML = "<b>" },
                         () => { document.createElement("script").text = "1" }].map(attempt => {
        try { attempt() } catch (error) { return error.name }
    })"""
    assert page.run(attempts) == ["TypeError"] * 2
    assert page.run("() => fetch('http://127.0.0.1:1/').catch(() => 'refused')") == "refused"
    assert any("connect-src" in str(complaint) for complaint in page.complaints)


def test_a_sandbox_is_made_followed_put_to_sleep_reported_on_and_removed(page, server):
    other = server.create(metadata={"note": MARKUP})
    sign_in(page, KEY)
    wait_until(lambda: page.texts("#template option") == ["base", "small:1"])
    assert "note=<img src=x onerror=alert(1)>\\u{202e}" in page.text("#sandboxes tr")
    page.click("#create button")
    wait_until(lambda: page.texts(".state") == ["running"] * 2 and page.count("tr.chosen"))

    page.click("a.name", other.name)
    wait_until(lambda: "ready" in page.texts("#events b"))
    assert other.run(f"echo '{MARKUP}' | tee /made; wget http://example.com/")[0] == 1
    wait_until(lambda: page.count("#events .refused") and "exit" in page.texts("#events b"))
    assert "<img src=x onerror=alert(1)>\\u{202e}\\n" in page.texts("#events .guest span")
    wait_until(lambda: page.count("#plots polyline") == 3)
    assert page.texts("#plots output")[1].endswith("MiB") and page.count("img") == 0
    photograph(page, "console")

    page.click("tr.chosen .toggle")
    wait_until(lambda: page.texts("tr.chosen .state") == ["sleeping"])
    outer = page.context
    page.click("#show-report")
    wait_until(lambda: page.settle() or page.context != outer)
    wait_until(lambda: "/made" in page.run("() => document.body?.textContent ?? ''"))
    assert page.run("() => { try { parent.sessionStorage } catch { return origin } }") == "null"
    page.context = outer
    photograph(page, "report")
    page.click("tr.chosen .toggle")
    wait_until(lambda: page.texts("tr.chosen .state") == ["running"])
    assert page.complaints == []

    page.run("() => { window.confirm = () => true }")
    page.click("tr.chosen .remove")
    wait_until(lambda: page.count("#sandboxes tr") == 1 and "removed" in page.texts("#events b"))
    assert server.call("GET", f"/sandboxes/{other.name}").status == 404
