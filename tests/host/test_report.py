"""The page that `vmm report` writes, as a browser shows it."""

import html
import json
import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from browser import Browser, Page
from harness import MIB, assert_refused
from signing import Signer

MOST_ELEMENTS = 4000
HOSTILE = "</script><!--<img src=//example.org/x onerror=alert(1)>&lt;%3c\0\x1b[2J\u202e\ud800é"
HOSTILE_SHOWN = (r"</script><!--<img src=//example.org/x onerror=alert(1)>&lt;%3c"
                 r"\x00\x1b[2J\u{202e}\u{d800}é")
PATCH = "@@ -7,3 +7,4 @@\n {\n-\treturn a - b;\n+\t/* <b> is added */\n+\treturn a + b;\n }\n"


def at(seconds, event, **details):
    time = datetime(2030, 1, 31, 8) + timedelta(seconds=seconds)
    is_guests = event in ("output", "program", "exit", "strain", "console", "no-network")
    return {"time": time.isoformat(timespec="milliseconds") + "Z", "event": event,
            "source": "guest" if is_guests else "host", **details}


def usage(seconds, uptime, cpu, memory=64, read=0, written=0, received=0):
    return at(seconds, "usage", uptime_ms=uptime * 1000, cpu_ms=cpu * 1000,
              memory_bytes=memory * MIB, disk_bytes=written * MIB, disk_read_bytes=read * MIB,
              disk_written_bytes=written * MIB, net_received_bytes=received * MIB, net_sent_bytes=0)


def beginning(lasting=False, network={"allow": ["example.org", "*.example.org"]}):
    return [
        at(0, "create", format=2, id="5f" * 8, lasting=lasting,
           options={"name": "fix-sum", "image": "gcc:14", "cpus": 2, "memory_bytes": 512 * MIB,
                    **network}),
        at(0, "exec", task=0, arguments=["sh", "-c", "make test"], user="root"),
        at(0, "inputs", kernel={"path": "/vmlinux", "size": MIB, "digest": "sha256:" + "1" * 64},
           root={"path": "/root.ext4", "size": 900 * MIB, "digest": None}),
        at(0, "jail", layers=["namespaces", "seccomp"], missing=["landlock"], io="io_uring"),
        at(0.2, "ready"),
    ]


def ending(status=0, **details):
    return [at(4, "exit", task=0, status=status, duration_ms=3800, **details),
            at(4, "remove", reason="its command has ended"), at(4, "stopped", reason=""),
            at(4.1, "removed", verified=["processes", "files"])]


def story():
    refused = {"verdict": "refused", "protocol": "tcp", "address": "192.0.2.7", "port": 22}
    return [
        *beginning(),
        at(0.3, "digest", input="root", digest="blocks:" + "2" * 64),
        at(0.3, "program", task=0, pid=41, parent=40, uid=0, path="/usr/bin/cc",
           arguments=["cc", "sum.c"]),
        at(0.4, "output", task=0, stream="stdout", text="cc sum.c\r\nte"),
        at(0.5, "output", task=0, stream="stdout", text="sting\n"),
        at(0.6, "lookup", name="example.org", type=1, verdict="allowed", rule="example.org"),
        at(0.7, "flow", name="example.org", port=443, protocol="tcp", verdict="allowed",
           sent_bytes=700, received_bytes=2 * MIB, secrets=["TOKEN"]),
        usage(1, 1, 0.5, read=8),
        at(1.1, "lookup", name="leak.test", type=1, verdict="refused"),
        at(1.1, "lookup", name="leak.test", type=28, verdict="refused"),
        at(1.2, "flow", **refused),
        usage(2, 2, 2, memory=200, read=9, written=3, received=2),
        at(2.1, "flood", of="flow", count=1500, **refused),
        at(2.2, "dropped", what="malformed DNS", count=3),
        at(2.3, "violation", process="relay", reason="a forbidden system call"),
        at(2.4, "strain", oom_kills=1, refused_forks=0),
        at(2.5, "strain", oom_kills=2, refused_forks=0),
        at(2.6, "console", text="Out of memory"),
        at(2.7, "eclipse", phase="total"),
        at(3, "output", task=0, stream="stderr", text="\x1b[31m1 failed\n", skipped=2048),
        usage(4, 4, 3, memory=90, read=9, written=4, received=2),
        *ending(2),
    ]


def file(**details):
    return {"type": "file", "mode": "0644", "uid": 0, "gid": 0, "size": 120, "sha256": "a" * 64,
            "xattrs": {}, "capabilities": None, **details}


def added(path, **details):
    return {"change": "added", "path": path, "before": None, "after": file(**details)}


def diff_of(changes, **details):
    return {"format": 1, "sandbox": "fix-sum", "since": None, "until": None, "filesystem": "ext4",
            "changes": changes, "blocks": {"size": 4096, "changed": 512, "unowned": 0},
            "clean": True, "complete": True, "warnings": [], **details}


def changes():
    return [
        {**added("/etc/hostname"), "ours": True},
        added("/usr/local/bin/back", mode="4755"),
        added("/usr/local/bin/sniff", capabilities="cap_net_raw=ep"),
        added("/work/latest", type="symlink", target="src/sum.c", sha256=None),
        {"change": "deleted", "path": "/work/notes", "before": file(), "after": None},
        added("/work/shared", type="directory", mode="2775", sha256=None),
        {"change": "modified", "path": "/work/src/sum.c", "differs": ["content", "mode"],
         "before": file(), "after": file(mode="0600"), "binary": False, "added_lines": 2,
         "removed_lines": 1, "patch": PATCH, "patch_cut": True},
    ]


def with_leaves(value, replace):
    if isinstance(value, dict):
        return {key: with_leaves(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [with_leaves(item, replace) for item in value]
    return replace(value)


def sign(events):
    return Signer().sign(events)


def write_evidence(lines, diff=None):
    Path("evidence").mkdir(exist_ok=True)
    Path("evidence/audit.pub").write_text(Signer().key + "\n")
    Path("evidence/audit.jsonl").write_bytes(b"".join(lines))
    if diff is not None:
        text = diff if isinstance(diff, bytes) else json.dumps(diff).encode()
        Path("evidence/diff.json").write_bytes(text)


def open_everything(page):
    page.run("() => document.querySelectorAll('.chip :not(:checked)[name]').forEach("
             "box => box.click())")
    while page.count("details:not([open])"):
        page.run("() => document.querySelectorAll('details').forEach(fold => fold.open = true)")
        page.settle()


@pytest.fixture(scope="module")
def browser():
    with Browser() as started:
        yield started


@pytest.fixture
def visit(browser):
    """No page may have anything on its console, or ask for anything but itself."""
    pages = {}

    def load(path, **options):
        url = Path(path).resolve().as_uri()
        pages[page := Page(browser, url, **options)] = url
        return page

    yield load
    for page, url in pages.items():
        page.close()
        assert (page.complaints, page.requests) == ([], [url])


@pytest.fixture
def report(vmm, visit):
    def show(lines, diff=None, **options):
        write_evidence(lines, diff)
        vmm.do("report", "evidence/", "-o", "report.html")
        return visit("report.html", **options)

    return show


def test_the_top_has_the_outcome_the_refusals_the_limits_and_the_verdict(report):
    page = report(sign(story()), diff_of(changes()))
    assert page.text("header") == ("fix-sum gcc:14 · 2 vCPUs · 512 MiB · 2030-01-31 08:00:00 UTC · "
                                   "lasted 4.1 s")
    assert page.texts(".headline") == ["Exit status 2", "1,506 attempts", "2 limits", "Verified"]
    assert "sh -c 'make test' took 3.8 s" in page.text("#outcome")
    assert page.texts("#refused li") == [
        "violation relay: a forbidden system call ×1", "flow 192.0.2.7:22 ×1,501",
        "dropped malformed DNS ×3", "lookup leak.test ×1"]
    assert page.texts("#limits li") == ["flood flow records only counted ×1,500",
                                        "memory OOM kills guest-reported ×2"]
    assert "vmm audit verify" in page.text("#verdict")
    assert "not verified" not in page.text("main")
    for fact in "*.example.org", "blocks:" + "2" * 64, "Missing: landlock", Signer().key:
        assert fact in page.text("#setup")


@pytest.mark.parametrize("events, headline, words, verdict", [
    (beginning(), "Still running when the log ends", "make test", "Unfinished"),
    (beginning() + ending(124), "Exit status 124", "the guest's word", "Verified"),
    (beginning() + ending(137), "Exit status 137", "took 3.8 s", "Verified"),
    (beginning() + [at(3, "signal", task=0, signal=9)] + ending(137), "Exit status 137 (signal 9)",
     "took 3.8 s", "Verified"),
    (beginning() + [at(1, "crashed", reason="a panic")], "Crashed", "a panic", "Unfinished"),
    (beginning(lasting=True) + ending(1)[:1] + [at(9, "sleep")], "Sleeping", "1 command, 1 failed",
     "Unfinished"),
    ([], "Unknown", "", "Unfinished"),
])
def test_each_way_to_end_is_told_apart(report, events, headline, words, verdict):
    page = report(sign(events))
    assert page.texts(".headline") == [headline, "Nothing" if events else "Not observed", "None",
                                       verdict]
    assert words in page.text("#outcome")
    assert "There is no diff: the directory has no diff.json" in page.text("#changes")


@pytest.mark.parametrize("events, headline", [
    ([at(3, "limit", task=0, limit="time"), *ending(124)], "Timed out"),
    ([at(3, "limit", task=0, limit="output"), *ending(137)], "Over its output limit"),
    ([at(3, "expired"), *ending(124)], "Ended by --ttl"),
    ([at(3, "write-failed", disk="root", reason="no room"), *ending(0)], "A write was lost"),
    ([at(3, "write-failed", disk="root", reason="no room"), ending(0)[0],
      at(4, "crashed", reason="no room")], "A write was lost"),
    ([ending()[0], at(4, "copy", task=1), at(4, "exit", task=1, status=0),
      at(4, "copy-failed", task=1, reason="no room")], "A copy failed"),
])
def test_the_outcome_is_the_hosts_verdict_where_it_has_one(report, events, headline):
    assert report(sign(beginning() + events)).text("#outcome .headline") == headline


def lookups(*types, seconds=1, name="a.test"):
    return [at(seconds, "lookup", name=name, type=kind, verdict="refused") for kind in types]


@pytest.mark.parametrize("network, events, headline, words", [
    ({}, [], "No network", "could not see"),
    ({}, [at(1, "no-network")], "Tried the network", "guest-reported"),
    ({}, [at(1, "update", options={"allow": ["none"]})], "Nothing seen", "Until an update"),
    ({"tap": "tap0"}, [], "Not observed", "--tap"),
    ({"network": "n"}, [at(1, "network-closed")], "Nothing seen", "gateway died"),
    ({"network": "n"}, lookups(28, 1), "1 attempt", "a.test ×1"),
    ({"network": "n"}, lookups(1, 28, name="a.test.corp") + lookups(1, 28), "1 attempt",
     "search a.test.corp ×1"),
    ({"network": "n"}, lookups(1, 1, 28, 28, 1) + lookups(28, seconds=60), "4 attempts", "×4"),
    ({"network": "n"}, [at(1, "fault", reason="r", count=count, needs_reset=True)
                        for count in (1, 2, 4, 8)], "8 attempts", "×8"),
    ({"network": "n"}, [at(1, "secret-withheld", secret="T")], "Nothing", "secret was withheld"),
])
def test_refusals_are_only_what_was_observed(report, network, events, headline, words):
    page = report(sign(beginning(network=network) + events + ending(1)))
    assert page.text("#refused .headline") == headline and words in page.text("#refused")


def test_a_command_opens_to_its_transcript_and_its_programs(report):
    page = report(sign(story()))
    assert page.count(".transcript") == 0
    page.click("#timeline summary", "make test")
    assert page.text(".transcript") == r"cc sum.c testing 2 KiB left out \x1b[31m1 failed"
    assert page.text(".rows .rows summary") == (
        "08:00:00.300 program Process 41 ran /usr/bin/cc as uid 0: cc sum.c guest-reported")


def test_the_timeline_is_filtered_by_kind_and_by_text(report):
    page = report(sign(story()))
    assert "08:00:02.700 eclipse phase total host-observed" in page.texts("#timeline summary")
    page.enter("#timeline input[type=search]", "OUT of")
    assert page.count("#timeline summary") == 0
    page.click(".chip", "console1")
    assert page.text("#timeline summary") == (
        "08:00:02.600 console The guest's console said: Out of memory guest-reported")


def test_a_change_opens_to_its_patch_and_its_metadata(report):
    page = report(sign(story()), diff_of(changes()))
    assert page.count(".patch") == 0
    page.click(".tree summary", "sum.c")
    assert page.texts(".patch > div") == [
        "@@ -7,3 +7,4 @@", "7 7 {", "8 - return a - b;", "8 + /* <b> is added */",
        "9 + return a + b;", "9 10 }"]
    assert page.texts("tr.differs") == ["mode 0644 0600"]
    assert "too long" in page.text(".change .note")
    page.press("Enter")
    assert page.count(".patch") == 0


def test_privileges_stand_out_and_the_agents_changes_stand_apart(report):
    page = report(sign(story()), diff_of(changes()))
    assert "2 files have a set-id bit or capabilities" in page.text("#changes .note")
    assert "hostname" not in page.text("#changes")
    page.enter("#changes select", "privileged")
    assert page.texts(".tree summary") == [
        "usr/local/bin/ 2 privileged 2 added", "A back setuid", "A sniff cap_net_raw=ep"]
    page.click(".ours summary")
    assert "hostname" in page.text(".ours")


@pytest.mark.parametrize("diff, phrases", [
    (diff_of([], clean=False, complete=False, warnings=["inode 12 is damaged"],
             blocks={"size": 4096, "changed": 9, "unowned": 2}),
     ["partial", "unclean", "inode 12 is damaged", "no file: 2 blocks (8 KiB)"]),
    (diff_of([], filesystem=None), ["512 blocks (2 MiB) changed"]),
    (diff_of([], format=2), ["another format"]),
    (b'{"format":1,"changes":[\xff\0</script><!--', ["damaged"]),
    (b"", ["damaged"]),
])
def test_a_diff_says_what_it_lacks(report, diff, phrases):
    shown = report(sign(story()), diff).text("#changes")
    assert [phrase for phrase in phrases if phrase not in shown] == []


def test_plots_show_rates_and_count_on_across_a_reboot(report):
    page = report(sign([
        *beginning(), usage(1, 1, 0.5, read=1), usage(2, 2, 2, memory=200, read=4),
        at(2, "reboot"), usage(5, 3, 3, read=6, received=3)]))
    assert page.texts("figcaption") == ["CPU 5 s used", "Memory 200 MiB sampled peak",
                                        "Disk 10 MiB read 0 B written", "Network 3 MiB in 0 B out"]
    assert page.texts("figure:first-child text") == ["0%", "100%", "200%", "0", "2 s", "4 s"]
    percents = page.run("""() => {
        const [area, bottom, , top] = [".area", ".grid"].flatMap(
            name => [...document.querySelectorAll(`figure:first-child ${name}`)]);
        const { x, y, width } = bottom.getBBox(), unit = (y - top.getBBox().y) / 200;
        return [0.5, 1.5, 3.5].map(second => [25, 75, 125, 175].filter(percent =>
            area.isPointInFill({ x: x + width * second / 5, y: y - percent * unit })).at(-1));
    }""")
    assert percents == [25, 125, 75]


def test_hostile_text_stays_text_in_every_field(report):
    def spoil(value):
        return HOSTILE if isinstance(value, str) else value

    events = [{**with_leaves(event, spoil), **{key: event[key] for key in ("time", "event")}}
              for event in story()]
    events.insert(-1, {"event": HOSTILE, HOSTILE: HOSTILE, "__proto__": {"task": 0}})
    names = ["__proto__", "constructor", "a\nb", HOSTILE.replace("/", "|")]
    spoiled = [{**with_leaves(change, spoil), "path": f"/{name}/{name}"}
               for name, change in zip(names * 2, changes())]
    page = report(sign(events), diff_of(spoiled, warnings=[HOSTILE]))
    open_everything(page)
    assert page.text("#verdict .headline") == "Verified"
    assert page.text("h1") == page.text("#changes > div > .note") == HOSTILE_SHOWN
    assert page.run("() => document.title") == f"{HOSTILE_SHOWN} · vmm report"
    assert {"__proto__", "constructor", r"a\nb", HOSTILE_SHOWN.replace("/", "|")} < {
        *page.texts(".tree .name")}
    assert page.count("img, body script") == 0
    assert not {*"\0\x1b\u202e"} & {*page.run("() => document.body.textContent")}


@pytest.mark.parametrize("wrong", [None, 1e300, "x", {"toString": 1, "length": 1e9}])
def test_a_field_of_the_wrong_type_does_not_break_the_page(report, wrong):
    def spoil_each(value):
        """Copies, each with another field replaced."""
        for key, item in value.items():
            yield {**value, key: wrong}
            if isinstance(item, dict):
                yield from ({**value, key: spoiled} for spoiled in spoil_each(item))

    events = [spoiled for event in story() for spoiled in spoil_each(event)]
    diff = diff_of([spoiled for change in changes()[-2:] for spoiled in spoil_each(change)],
                   blocks=wrong, warnings=wrong, since=wrong)
    page = report(sign(with_leaves(beginning(), lambda _: wrong) + events), diff)
    for _ in range(0, len(events), 100):
        open_everything(page)
        assert not re.search(r"undefined|NaN|\[object", page.text("main"))
        page.click("#timeline button", "Next")
    assert page.count(".card") == 4 and page.count(".change") > 20


def test_an_altered_log_is_marked_from_its_first_bad_record(report):
    lines = sign(beginning() + ending(2))
    lines[5] = lines[5].replace(b'"status":2', b'"status":0')
    lines[6:6] = [b'</script><!--\0\r\xff"event"%\n', b"\n", b"[]\n",
                  b'{"event":"deep","x":%s}\n' % (b"[" * 100_000 + b"]" * 100_000)]
    page = report(lines)
    assert page.text("#verdict .headline") == "Altered"
    assert "Record 6 has been changed" in page.text("#verdict")
    assert "not verified" in page.text("#outcome")
    rows = page.texts("#timeline summary")
    assert ["not verified" in row for row in rows[2:]] == [False] * 3 + [True] * 6
    page.click("#timeline summary", "3 lines that cannot be read")
    assert page.text("#timeline pre") == r'</script><!--\x00\x0d\xff"event"%'


def test_a_log_that_an_editor_has_saved_still_verifies(report):
    lines = [line.replace(b"\n", b"\r\n") for line in sign(story())]
    page = report([b"\xef\xbb\xbf", *lines, b"\r\n"])
    assert (page.text("h1"), page.text("#verdict .headline")) == ("fix-sum", "Verified")
    assert "not verified" not in page.text("main")


def test_a_page_that_has_lost_its_end_says_so(report, visit):
    assert "cut short" not in report(sign(story())).text("main")
    Path("cut.html").write_bytes(Path("report.html").read_bytes()[:-2000])
    assert "cut short" in visit("cut.html").text("main")


def test_a_report_that_cannot_be_written_is_an_error(vmm):
    write_evidence(sign(story()))
    assert_refused(vmm.attempt("report", "evidence/", "-o", "/dev/full"), "No space left")


def test_the_policy_lets_no_other_script_run_and_nothing_load(report, browser):
    report(sign(story()))
    extra = '<script>window.ran = true</script><img src="/x.png">'
    Path("more.html").write_text(Path("report.html").read_text() + extra)
    page = Page(browser, Path("more.html").resolve().as_uri())
    assert page.run("() => window.ran") is None
    assert ["Content Security Policy" in str(entry) for entry in page.complaints] == [True, True]
    page.close()


def test_it_works_in_a_sandboxed_frame(report, visit):
    report(sign(story()), diff_of(changes()))
    source = html.escape(Path("report.html").read_text())
    style = "position: fixed; inset: 0; border: 0; width: 100%; height: 100%"
    Path("frame.html").write_text(
        f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>')
    page = visit("frame.html")
    assert page.run("() => origin") == "null"
    page.click("nav button", "Changes")
    page.press("Tab")
    assert page.run("() => document.activeElement.ariaLabel") == "Filter paths"
    page.click(".tree summary", "sum.c")
    assert "return a + b" in page.text(".patch")


def test_a_narrow_dark_screen_needs_no_scrolling_sideways(report):
    page = report(sign(story()), diff_of(changes()), width=360, scheme="dark")
    open_everything(page)
    assert page.run("() => getComputedStyle(document.body).colorScheme") == "dark"
    assert page.run("() => [...document.querySelectorAll('body *')].filter("
                    "e => e.getBoundingClientRect().right > innerWidth).length") == 0


@pytest.mark.parametrize("place", [
    lambda number: f"/flat/f{number:05}",
    lambda number: "/" + "/".join(f"{number:016b}") + f"/f{number:05}",
], ids=["flat", "deep"])
def test_fifty_thousand_files_make_few_elements(report, place):
    page = report(sign(story()), diff_of([added(place(number)) for number in range(50_000)]))
    assert page.text("#changes .controls .figures") == "50,000 added"
    page.click(".tree details:not([open]) > summary")
    assert 10 < page.count(".tree summary") and page.count("*") < MOST_ELEMENTS
    page.enter("#changes input", "f49999")
    page.click(".tree summary", "f49999")
    assert page.text(".change > p") == place(49_999)


def test_a_log_of_32_mib_makes_few_elements(report):
    events = beginning()
    for number in range(8000):
        events += [at(number, "lookup", name=f"n{number}.test", verdict="refused"),
                   usage(number, number, number / 2),
                   at(number, "output", task=0, stream="stdout", text=f"\x1b{number:97}\n" * 30)]
    lines = sign(events + ending())
    assert sum(map(len, lines)) > 32 * MIB
    page = report(lines)
    page.click("#timeline summary", "make test")
    page.click(".body button", "Last")
    assert page.text(".transcript").endswith("7999")
    assert page.count("*") < MOST_ELEMENTS
    page.enter("#timeline input[type=search]", "n7999.")
    assert "n7999.test was refused" in page.text("#timeline summary")
