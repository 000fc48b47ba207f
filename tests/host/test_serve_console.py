"""
The console in Chromium, over a real server with stored sandboxes and no guest. With VMM_PICTURES
set to a directory, it leaves pictures there. tests/clients has the console with guests.
"""

import os
import time
from pathlib import Path

import pytest
from browser import Browser, Page
from harness import TIMEOUT_S, finish, wait_until
from scripted import ScriptedProxy
from serving import KEY, own_name, plant_own, plant_stopped, serve
from signing import Signer

OWN = own_name(2)
LIST = "GET /vmm/sandboxes$"
MARKUP = "<img src=x onerror=alert(1)>\u202e"
PAUSED = ["vmm.serve.pause-at=1", "vmm.serve.timeout-ms=36000000"]
PHONE = 360, 640


@pytest.fixture(scope="module")
def browser():
    with Browser(loopback=True) as started:
        yield started


def write_log(vmm, name, number, events):
    (vmm.state / "logs").mkdir(exist_ok=True)
    create = {"event": "create", "format": 2, "options": {"name": name}}
    (vmm.state / f"logs/{name}.{number:020}.jsonl").write_bytes(
        b"".join(Signer().sign([create, *events])))


@pytest.fixture
def proxy(vmm):
    """There are two stopped sandboxes: the operator's "mine", and the server's OWN."""
    write_log(vmm, plant_stopped(vmm, "mine", 1, [f"note={MARKUP}"]), 1, [])
    write_log(vmm, plant_own(vmm, 2, PAUSED), 2, [])
    with ScriptedProxy(serve(vmm, "--rootfs", "/dev/null", "--allow", "*.test")) as started:
        yield started


@pytest.fixture
def door(browser, proxy):
    page = Page(browser, proxy.url, follows_frames=False)
    page.call("Emulation.setTimezoneOverride", timezoneId="Asia/Tokyo")
    yield page
    assert [one for one in page.complaints if "exceptionDetails" in one] == []
    page.close()


@pytest.fixture
def page(door):
    sign_in(door, KEY)
    wait_until(lambda: door.count("#sandboxes tr") == 2)
    return door


def sign_in(page, key):
    page.enter("#key", key)
    page.click("#door button")


def refresh(page):
    """As when its tab comes to the front, which spares the wait for the next round."""
    page.run("() => { document.dispatchEvent(new Event('visibilitychange')) }")


def wait_for(page, selector, *texts):
    refresh(page)
    wait_until(lambda: page.texts(selector) == list(texts))


def choose(page, name):
    page.click("a.name", name)
    wait_until(lambda: any(name in text for text in page.texts("#events .words")))


def focus(page):
    return page.run("() => { const e = document.activeElement; "
                    "return e.id || e.ariaLabel || e.textContent }")


def failure(status, message):
    return lambda _: (status, {"message": message})


def pretend_running(proxy, left_ms=600_000):
    def run_own(answer):
        sandboxes = answer.json
        for one in sandboxes:
            if one["sandboxID"] == OWN:
                one["state"] = one["vmm"]["state"] = "running"
                one["vmm"]["timeout"].update(runs=True, leftMs=left_ms)
        return 200, sandboxes

    proxy.edits[LIST] = run_own
    proxy.edits["/metrics"] = lambda _: (200, [
        {"timestamp": f"2030-01-31T08:00:0{n}.000Z", "timestampUnix": n, "cpuUsedPct": 10 * n,
         "memUsed": 32 << 20, "memTotal": 64 << 20, "diskUsed": n << 10} for n in (1, 4)])


def test_nothing_is_shown_without_the_key(door):
    assert door.is_shown("#door") and not door.is_shown("#inside") and focus(door) == "key"
    sign_in(door, "wrong é")
    wait_for(door, "#key-problem", "That is not the server's key.")
    assert not door.is_shown("#inside")
    sign_in(door, KEY)
    wait_until(lambda: door.is_shown("#inside") and not door.is_shown("#door"))
    assert focus(door) == "title"
    door.click("#leave")
    assert door.is_shown("#door") and door.run("() => sessionStorage.length") == 0
    assert "mine" not in door.run("() => document.body.textContent")


def test_the_policy_lets_no_text_become_markup_or_script(page, proxy):
    attempts = """() => [() => { document.body.innerHTML = "<b>" },
                         () => { document.createElement("script").text = "1" }].map(attempt => {
        try { attempt() } catch (error) { return error.name }
    })"""
    assert page.run(attempts) == ["TypeError"] * 2
    assert page.run("url => fetch(url).catch(() => 'refused')", proxy.client.url) == "refused"
    assert any("connect-src" in str(complaint) for complaint in page.complaints)
    assert page.texts(".metadata")[1] == "note=<img src=x onerror=alert(1)>\\u{202e}"


def test_start_sends_no_timeout_and_every_failure_is_shown_until_a_wrong_key(page, proxy):
    page.enter("#minutes", "")
    slow = proxy.hold("mine/connect")
    page.click("tr:last-child .toggle")
    page.click("tr:first-child .toggle")
    wait_until(lambda: page.count("#failures p") == 1)
    assert focus(page) == f"Start {OWN}"
    slow.release()
    wait_until(lambda: page.count("#failures p") == 2)
    assert [text.partition(":")[0] for text in page.texts("#failures p")] == [
        "Could not start mine", f"Could not start {OWN}"]
    assert [body for line, body in proxy.requests if "POST" in line] == [None, None]
    assert page.texts(".timeout") == ["Deleted with its disk 10 h after it starts", "No timeout"]

    proxy.edits[LIST] = failure(500, "the disk is on fire")
    refresh(page)
    wait_until(lambda: "the disk is on fire" in page.text("#connection"))
    page.click("#failures button")
    assert page.count("#failures p") == 1 and focus(page) == "Start mine"
    proxy.edits[LIST] = failure(401, "")
    wait_for(page, "#key-problem", "That is not the server's key.")
    assert page.texts("#connection, #failures p") == [""] and not page.is_shown("#inside")


def test_create_needs_a_timeout_and_keeps_the_disk_unless_it_is_told_otherwise(page, proxy):
    def orders():
        return [body for line, body in proxy.requests if line == "POST /v2/sandboxes"]

    wait_until(lambda: page.texts("#template option") == ["base"])
    for minutes in "", "0":
        page.enter("#minutes", minutes)
        page.click("#create button")
    page.enter("#minutes", "600")
    for ending in None, "delete":
        if ending:
            page.enter("#ending", ending)
        page.click("#create button")
        wait_until(lambda: page.count("#failures p") and not page.count("[aria-disabled]"))
    assert orders() == [{"templateID": "base", "timeout": 36000, "autoPause": pauses}
                        for pauses in (True, False)]


def test_a_server_that_hangs_is_warned_of_and_nothing_looks_live(page, proxy):
    pretend_running(proxy)
    choose(page, OWN)
    wait_for(page, ".live .figure", "40%", "32 MiB", "4 KiB")
    hang = proxy.hold("GET")
    refresh(page)
    wait_until(lambda: "does not answer. This page shows how things were at" in
               page.text("#connection"))
    assert page.texts(".state") == ["was running", "was stopped", "was running"]
    assert page.count(".live, .running") == 0 and page.text("#census") == ""
    hang.release()
    wait_until(lambda: page.count(".live") == 3 and not page.is_shown("#connection"))


def test_the_page_outlasts_a_restart_of_the_server_and_notices_a_new_key(browser, proxy, vmm):
    server = proxy.client
    page = Page(browser, f"{server.url}/#mine")
    sign_in(page, KEY)
    wait_until(lambda: page.count("#events li") == 1)
    Path("key").write_text(KEY.upper())
    for words, selector in ((), "#census"), (("--key-file", "key"), "#key-problem"):
        server.process.kill()
        finish(server.process)
        wait_for(page, "#sandboxes .state", "was stopped", "was stopped")
        server = serve(vmm, "--listen", str(server.port), "--allow", "*.test", *words)
        refresh(page)
        wait_until(lambda: page.is_shown(selector) and page.text(selector))
        assert not page.is_shown("#connection") and page.is_shown("#events li") == (not words)
    page.close()


def test_one_that_has_stopped_or_been_removed_has_no_live_figures(page, proxy, vmm):
    pretend_running(proxy)
    choose(page, OWN)
    wait_for(page, ".live .figure", "40%", "32 MiB", "4 KiB")
    del proxy.edits[LIST]
    wait_for(page, ".figure", "was 40%", "was 32 MiB", "was 4 KiB")
    assert page.text("#usage-note") == "The sandbox is not running, so these figures are not live."
    vmm.do("rm", OWN)
    wait_for(page, "#chosen-state", "removed")
    assert page.count("figure") == 0 and "Its log is kept" in page.text("#facts")


def test_a_late_answer_is_never_shown_under_another_name(page, proxy):
    pretend_running(proxy)
    wait_for(page, "#census", "1 of 2 running")
    holds = [proxy.hold(f"{OWN}/{route}") for route in ("audit", "metrics", "report-link")]
    page.click("a.name", OWN)
    page.click("#show-report")
    assert all(hold.is_reached.wait(TIMEOUT_S) for hold in holds)
    del proxy.edits["/metrics"]
    page.run("() => { location.hash = 'mine' }")
    wait_until(lambda: not page.is_shown("#report"))
    page.click("#show-report")
    wait_until(lambda: page.count("iframe"))
    for hold in holds:
        hold.release()
    page.run("() => fetch('/health').then(() => true)")
    page.settle()
    assert page.texts("#events .words") == ["The sandbox mine was created"]
    assert page.count("figure") == 0 and page.count("iframe[src*='/mine/']") == 1


def test_a_late_list_does_not_bring_back_what_was_removed(page, proxy):
    late = proxy.hold(LIST)
    refresh(page)
    assert late.is_reached.wait(TIMEOUT_S)
    del proxy.holds[LIST]
    page.click("tr:first-child .remove")
    page.click("#agree")
    wait_until(lambda: page.count("#sandboxes tr") == 1)
    late.release()
    page.run("() => fetch('/health').then(() => true)")
    assert page.texts("#sandboxes a") == ["mine"]


def test_events_begin_anew_when_the_name_passes_to_another_sandbox(page, vmm):
    write_log(vmm, "old", 3, [{"event": "removed"}])
    page.run("() => { location.hash = 'old' }")
    wait_until(lambda: page.count("#events li") == 2)
    write_log(vmm, "old", 4, [{"event": event} for event in ("start", "ready", "sleep")])
    refresh(page)
    wait_until(lambda: page.count("#events li") == 4)
    assert "It was removed" not in page.texts("#events .words")


def test_events_are_sentences_in_utc_and_say_how_many_are_left_out(page, vmm):
    write_log(vmm, "mine", 1, [
        *({"event": "signal", "task": n, "signal": 9} for n in range(600)),
        {"event": "exec", "task": 1, "arguments": ["sh", "-c", "echo 100%41 'a  b'", ""]},
        {"event": "output", "source": "guest", "task": 1, "stream": "stdout", "text": MARKUP},
        {"event": "lookup", "name": "a.example", "type": 1, "verdict": "refused"},
        {"event": "exec", "arguments": 7}, {"event": "usage"}, {"event": "eclipse", "part": "5%"}])
    page.click("a.name", "mine")
    wait_for(page, "#event-count", "The last 500 of 606 events")
    words = page.run("() => [...document.querySelectorAll('.words')].map(e => e.innerText)")
    assert words[-5:] == [
        r"Task 1 started: sh -c 'echo 100%41 '\''a  b'\''' ''",
        r"Task 1 wrote to stdout: <img src=x onerror=alert(1)>\u{202e}",
        "A lookup of a.example for IPv4 was refused", "A task started", "part 5%"]
    assert set(page.texts("#events time")) == {"2030-01-31 08:00:00 UTC"}
    assert (page.count("img"), page.count("#events .guest"), page.count("li.bad")) == (0, 1, 1)
    page.click("#earlier")
    assert (page.text("#event-count"), page.count("#events li")) == ("606 events", 606)
    assert page.texts("#events .words")[0] == "The sandbox mine was created"
    assert focus(page) == "events"


def test_the_keyboard_removes_a_sandbox_after_a_question_and_finds_its_log(page, vmm):
    page.run("() => document.querySelector('tr:last-child .remove').focus()")
    for key in "Escape", "Enter":
        page.press("Enter")
        assert "did not make it" in page.text("#confirm") and "disk" in page.text("#confirm")
        page.press(key)
        assert focus(page) == "Remove mine" and "mine" in vmm.states()
    for key in "Enter", "Tab", "Enter":
        page.press(key)
    wait_until(lambda: page.count("#sandboxes tr") == 1 and page.count("#removed li") == 1)
    assert focus(page) == OWN and list(vmm.states()) == [OWN]

    page.load()
    wait_until(lambda: page.is_shown("#inside") and page.count("#removed li") == 1)
    page.click("#removed summary")
    for key in "Tab", "Enter":
        page.press(key)
    wait_for(page, "#chosen-state", "removed")
    assert focus(page) == "chosen" and "It was removed" in page.texts("#events .words")[-1]
    page.click("#close-detail")
    wait_until(lambda: focus(page) == "mine")


def test_a_timeout_that_deletes_is_shortened_only_after_a_question(page, proxy):
    def asked():
        return [body for line, body in proxy.requests if line.endswith("/timeout")]

    pretend_running(proxy, left_ms=240_000)
    choose(page, OWN)
    wait_for(page, ".soon .timeout", "Deleted with its disk in 4 min")
    for minutes in "", "0", "1":
        page.enter("#new-minutes", minutes)
        page.click("#retime button")
    assert "deleted with its disk in 1 min" in page.text("#confirm")
    page.click("#cancel")
    page.enter("#new-minutes", "60")
    page.click("#retime button")
    wait_until(asked)
    assert asked() == [{"timeout": 3600}]


def test_a_report_is_enlarged_saved_and_closed(page, browser, tmp_path):
    def width():
        return page.run("() => document.querySelector('iframe').offsetWidth")

    browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    choose(page, "mine")
    page.click("#save-log")
    page.click("#show-report")
    wait_until(lambda: page.count("iframe") and not page.is_shown("#report-status"))
    small = width()
    page.click("#enlarge")
    assert small < width() == 1280
    page.click("#save-report")
    wait_until(lambda: sorted(os.listdir(tmp_path)) == ["mine.html", "mine.jsonl"])
    assert (tmp_path / "mine.html").read_text().endswith("</html>\n")
    assert '"event":"create"' in (tmp_path / "mine.jsonl").read_text()
    page.click("#close-report")
    assert page.count("iframe") == 0 and focus(page) == "show-report"
    page.press("Enter")
    assert page.is_shown("#report")
    page.press("Escape")
    assert not page.is_shown("#report") and focus(page) == "show-report"


# What is shown but reaches out of the window or its panel, and the worst contrast of any text.
LOOKS = """() => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = colours => {
        for (pen.fillStyle of colours) pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(value => value / 255).map(
            value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = e => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
    const contrast = e => Math.exp(Math.abs(Math.log(
        luminance(behind(e)) / luminance([getComputedStyle(e).color]))));
    const shown = [...document.querySelectorAll("body *")].filter(e => e.checkVisibility());
    const texts = shown.filter(e => [...e.childNodes].some(node => node.data?.trim()));
    const right = e => e?.getBoundingClientRect().right ?? innerWidth;
    const outside = shown.filter(e => right(e) > Math.min(innerWidth, right(e.closest(".panel"))));
    return [outside.map(e => e.outerHTML), Math.min(...texts.map(contrast))];
}"""


def test_all_fits_and_can_be_read_at_any_width_in_light_and_dark(page, proxy, vmm):
    def look(name):
        for size in PHONE, (800, 700), (1150, 900):
            page.resize(*size)
            for scheme in "light", "dark":
                page.call("Emulation.setEmulatedMedia",
                          features=[{"name": "prefers-color-scheme", "value": scheme}])
                outside, contrast = page.run(LOOKS)
                assert outside == [] and contrast >= 4.5
                if directory := os.environ.get("VMM_PICTURES"):
                    page.photograph(f"{directory}/{name}-{size[0]}-{scheme}.png", name == "page")

    soon_ms = int(time.time() + 280) * 1000
    plant_stopped(vmm, "w" * 63, 3, ["long=" + "x" * 999], expires_at_ms=soon_ms)
    pretend_running(proxy)
    page.resize(*PHONE)
    choose(page, OWN)
    assert page.run("() => document.querySelector('#chosen').getBoundingClientRect().y") < PHONE[1]
    page.click("tr:last-child .toggle")
    wait_until(lambda: page.count(".live") and page.count("#failures p") and page.count(".soon"))
    look("page")
    page.resize(*PHONE)
    page.click("#show-report")
    wait_until(lambda: page.count("iframe") and not page.is_shown("#report-status"))
    top, bottom = page.run("() => { const { top, bottom } = document.querySelector('iframe')"
                           ".getBoundingClientRect(); return [top, bottom] }")
    assert 0 < top < PHONE[1] / 3 < bottom <= PHONE[1]
    look("report")
