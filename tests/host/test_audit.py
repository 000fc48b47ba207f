"""The log as a proof: its verification, its sinks, its filters and how long it is kept."""

import hashlib
import json
import os
import random
import re
import resource
import shutil
import socket
import stat
import time
from pathlib import Path

import pytest
from harness import MIB, TIMEOUT_S, Sandbox, assert_refused, finish, host, pick, plant, read_until
from harness import wait_until
from processes import children, descriptors_of, memory_of, status_of
from signing import Signer, check_chain
from stand_in import StandIn

OURS, THEIRS = Signer(), Signer(b"t" * 32)
STORY = [{"event": "create", "format": 2}, {"event": "exec", "task": 1, "arguments": ["ls"]},
         {"event": "output", "source": "guest", "task": 1, "text": "a\n"},
         {"event": "exit", "source": "guest", "task": 1, "status": 0},
         {"event": "stopped"}, {"event": "removed", "verified": []}]
LINES = OURS.sign(STORY)
UNSEALED = b'{"time":"2025-01-31T08:00:01.000Z","event":"create","source":"host","format":1}\n'
DAY_S = 86400


def judge(vmm, lines, *words, key=OURS.key):
    return pick(vmm.verify(b"".join(lines), "--key", key, *words), "verdict", "first_bad")


def hash_of(line):
    return json.loads(line)["hash"]


def plant_log(vmm, name, lines, age_s=0):
    """With the id that plant() gives."""
    path = vmm.state / f"logs/{name}.{len(name):020}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(lines))
    os.utime(path, (time.time() - age_s,) * 2)
    return path


def test_a_whole_log_needs_only_its_file_and_the_key_in_any_spelling(vmm):
    Path("log").write_bytes(b"".join(LINES))
    Path("key").write_text(OURS.key + "\r\n")
    for key in OURS.key, OURS.key.upper(), "key":
        said = vmm.do("audit", "verify", "log", "--key", key, env={"VMM_HOME": "/dev/null/none"})
        assert said.startswith("finished: ")
        assert said.splitlines()[1:] == ["verified: 6 records", f"head: {hash_of(LINES[-1])}"]


def test_a_log_that_has_been_saved_on_windows_is_still_whole(vmm):
    lines = [b"\xef\xbb\xbf", *(line.replace(b"\n", b"\r\n") for line in LINES), b"\r\n"]
    assert judge(vmm, lines) == judge(vmm, [*LINES[:-1], LINES[-1].rstrip()]) == ("finished", None)


def test_a_log_that_is_cut_anywhere_is_unfinished_and_a_head_proves_the_cut(vmm):
    whole, chance = b"".join(LINES), random.Random(1)
    ends = [len(b"".join(LINES[:count])) for count in range(len(LINES))]
    for end in [*ends, *chance.sample(range(len(whole) - 1), 30)]:
        kept = whole[:end + 1].count(b"\n")
        audit = vmm.verify(whole[:end], "--key", OURS.key)
        assert pick(audit, "verdict", "records") == ("unfinished", kept)
        assert judge(vmm, [whole[:end]], "--head", hash_of(LINES[kept])) == ("altered", kept + 1)
    for line in LINES:
        assert judge(vmm, LINES, "--head", hash_of(line)) == ("finished", None)
    assert judge(vmm, LINES[:3], "--head", hash_of(LINES[2])) == ("unfinished", None)


def rehashed(lines):
    """By somebody who has no key, and so keeps the signatures."""
    head, result = bytes(32), []
    for line in lines:
        body = line.rpartition(b',"hash":"')[0]
        head = hashlib.sha256(head + body).digest()
        result.append(line.replace(hash_of(line).encode(), head.hex().encode()))
    return result


EDITED = [*LINES[:3], LINES[3].replace(b'"status":0', b'"status":1'), *LINES[4:]]
OTHER = OURS.sign([{**STORY[0], "id": "other"}, *STORY[1:]])
TAMPERINGS = {
    "a changed value": (EDITED, 4),
    "a changed value, with new hashes": (rehashed(EDITED), 4),
    "a changed source": ([*LINES[:2], LINES[2].replace(b"guest", b"host"), *LINES[3:]], 3),
    "no start": (LINES[1:], 1),
    "a gap": ([*LINES[:2], *LINES[3:]], 3),
    "a repetition": ([*LINES[:2], *LINES[1:]], 3),
    "an exchange": ([LINES[0], LINES[2], LINES[1], *LINES[3:]], 2),
    "a record of another log": ([*LINES[:2], OTHER[2], *LINES[3:]], 3),
    "the end of another log": ([*LINES[:3], *OTHER[3:]], 4),
    "a record with no seal": ([*LINES[:2], UNSEALED, *LINES[2:]], 3),
    "an empty line": ([*LINES[:2], b"\n", *LINES[2:]], 3),
    "a start with no seal": ([UNSEALED, *LINES], 1),
    "an end by another key": (THEIRS.sign(STORY[4:], LINES[:4]), 5),
    "all by another key": (THEIRS.sign(STORY), 1),
    "more after the end": (OURS.sign(STORY[1:2], LINES), 7),
    "half a line after the end": ([*LINES, LINES[1][:40]], 7),
    "no log at all": ([b"\x1b[2J\0\xff\n"], 1),
}


@pytest.mark.parametrize("name", TAMPERINGS)
def test_tampering_is_found_and_the_first_bad_record_is_named(vmm, name):
    lines, first_bad = TAMPERINGS[name]
    audit = vmm.verify(b"".join(lines), "--key", OURS.key)
    assert pick(audit, "verdict", "first_bad") == ("altered", first_bad)
    assert audit["reason"].startswith(f"record {first_bad} ") and audit["records"] < first_bad


@pytest.mark.parametrize("seed", range(4))
def test_any_byte_that_is_changed_added_or_removed_is_blamed_on_its_record(vmm, seed):
    chance = random.Random(seed)
    texts = [chance.randbytes(chance.randrange(40)).decode("latin-1") for _ in range(20)]
    lines = OURS.sign([STORY[0], *({"event": "console", "text": text} for text in texts),
                       STORY[-1]])
    assert judge(vmm, lines) == ("finished", None)
    for _ in range(60):
        number = chance.randrange(len(lines))
        line = bytearray(lines[number])
        at = chance.randrange(len(line) - 1)
        flipped = bytes([line[at] ^ 1 << chance.randrange(8)])
        line[at:at + 1] = chance.choice([b"", flipped, flipped + line[at:at + 1]])
        assert judge(vmm, [*lines[:number], line, *lines[number + 1:]]) == ("altered", number + 1)


def with_wrong_signature(lines, number):
    line = lines[number - 1]
    return [*lines[:number - 1], line[:-9] + (b"1" if line[-9:-8] == b"0" else b"0") + line[-8:],
            *lines[number:]]


@pytest.mark.parametrize("batch", [256, 100, 300, None])
def test_a_wrong_signature_is_found_anywhere_in_a_batch_and_before_any_later_fault(vmm, batch):
    lines = OURS.sign([STORY[2]] * 699 + STORY[-1:], batch=batch)
    assert judge(vmm, lines) == ("finished", None)
    for number in 1, 2, 100, 101, 256, 257, 258, 301, 512, 513, 699, 700:
        wrong = with_wrong_signature(lines, number)
        later = [line.replace(b"guest", b"host") for line in wrong[number:]]
        for log in (wrong, wrong[:number], [*wrong[:number], *later],
                    [*wrong[:number], *wrong[number + 1:]], [*wrong[:number], UNSEALED],
                    THEIRS.sign(STORY[1:2], wrong[:number])):
            audit = vmm.verify(b"".join(log), "--key", OURS.key)
            assert pick(audit, "verdict", "first_bad", "records", "reason") == (
                "altered", number, number - 1,
                f"record {number} has been changed: its signature is wrong")


def test_only_the_key_that_has_signed_a_batch_can_vouch_for_it(vmm):
    lines = with_wrong_signature(OURS.sign([STORY[2]] * 256), 7)
    voucher = {"event": "exec", "signatures": hashlib.sha256(b"".join(
        bytes.fromhex(json.loads(line)["signature"]) for line in lines)).hexdigest()}
    forged = THEIRS.sign([voucher], lines)
    assert judge(vmm, forged) == ("altered", 7)
    forged[-1] = forged[-1].replace(b',"key":"%s"' % THEIRS.key.encode(), b"")
    assert judge(vmm, rehashed(forged)) == ("altered", 7)


def test_our_own_log_vouches_for_its_signatures_and_so_verifies_many_times_faster(vmm):
    def cpu_time(lines):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert judge(vmm, lines, key=key) == ("finished", None)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

    host(vmm.helper("long_log"), "10000", env={"VMM_HOME": vmm.state})
    key, lines = vmm.do("audit", "key").strip(), Sandbox(vmm, "long").log().splitlines(True)
    check_chain(lines[:600], key)
    assert [number for number, line in enumerate(lines) if b"signatures" in line] == list(
        range(256, 10000, 256))
    assert "signature" not in vmm.do("audit", "show", "long")
    ours = cpu_time(lines)
    key = OURS.key
    assert ours < cpu_time(OURS.sign([STORY[2]] * 9999 + STORY[-1:], batch=None)) / 4


def test_a_guests_text_cannot_pass_for_the_end_or_for_a_seal(vmm):
    texts = [LINES[-1].decode(), '","event":"removed",']
    lines = OURS.sign([{"event": "console", "text": text} for text in texts])
    for count in 1, 2:
        assert judge(vmm, lines[:count]) == ("unfinished", None)


def test_the_last_hosts_key_vouches_for_the_hosts_before_it(vmm):
    lines = OURS.sign(STORY[3:], THEIRS.sign(STORY[:3]))
    assert judge(vmm, lines) == ("finished", None)
    assert judge(vmm, lines, key=THEIRS.key) == ("altered", 4)
    forged = Signer(b"f" * 32).sign([STORY[0], {"event": "exec"}, STORY[2]])
    assert judge(vmm, [*forged, *lines[3:]]) == ("altered", 1)


def test_a_sandbox_whose_log_ends_with_no_seal_can_be_removed_and_the_log_stays_altered(vmm):
    plant(vmm, "box", state=3)
    plant_log(vmm, "box", [UNSEALED])
    vmm.do("rm", "box")
    log = Sandbox(vmm, "box").log()
    assert log.startswith(UNSEALED) and b'"event":"removed"' in log
    assert pick(vmm.verify(log), "verdict", "first_bad") == ("altered", 1)


def test_a_new_supervisor_goes_on_from_the_last_whole_record(vmm):
    plant(vmm, "box", state=3)
    box = Sandbox(vmm, "box")
    vmm.do("update", "box", "-l", "a=b")
    wait_until(lambda: len(vmm.leftovers()) == 1)
    plant_log(vmm, "box", [box.log(), box.log()[:-9]])
    assert box.verdict() == "unfinished"
    vmm.do("rm", "box")
    check_chain(box.log().splitlines(), vmm.do("audit", "key"))
    assert [event["event"] for event in box.events()] == ["update", "remove", "removed"]


@pytest.mark.parametrize("words, phrase", [
    ("verify absent", "cannot read absent"),
    ("verify log", "no log has been signed here"),
    ("verify log --key abc", "abc"),
    ("verify log --key short", "64 hexadecimal digits"),
    (f"verify log --key {OURS.key} --head 12", "the head is not"),
    (f"verify . --key {OURS.key}", "Is a directory"),
    ("show ghost", "no sandbox ghost"),
    ("show box --source both", "host or guest"),
    ("show box --since yesterday", "not a duration"),
    ("show box --task first", "not a command's id"),
])
def test_a_mistake_is_an_error_and_no_verdict(vmm, words, phrase):
    Path("log").write_bytes(b"".join(LINES))
    Path("short").write_text(OURS.key[:-2])
    assert_refused(vmm.attempt("audit", *words.split()), phrase)


def begin_verifying(vmm):
    """Also returns a function that feeds it, and tells what its helper has used until then."""
    process = vmm.begin("audit", "verify", "-", "--key", OURS.key)
    wait_until(lambda: children(process.pid))
    (helper,) = children(process.pid)

    def feed(data):
        process.stdin.write(data)
        cpu_ns = int(Path(f"/proc/{helper}/schedstat").read_text().split()[0])
        return cpu_ns, int(status_of(helper)["VmHWM"][0])
    return process, feed


def test_verification_takes_linear_time_and_constant_memory(vmm):
    lines = OURS.sign([*[{"event": "output", "text": "x" * 300}] * 30_000, STORY[-1]])
    process, feed = begin_verifying(vmm)
    times, peaks = zip(*(feed(b"".join(lines[at:at + 5000])) for at in range(0, 30_000, 5000)))
    assert finish(process, lines[-1]).returncode == 0
    assert peaks[-1] - peaks[0] < 256 and times[-1] - times[-2] < 3 * (times[1] - times[0])


def test_a_line_with_no_end_takes_bounded_memory(vmm):
    limited = ["prlimit", f"--as={256 * MIB}"]
    result = vmm.attempt("audit", "verify", "/dev/zero", "--key", OURS.key, under=limited)
    assert result.returncode == 2 and b"longer than any that vmm writes" in result.stdout


def test_many_who_need_the_key_at_once_get_the_same_private_one(vmm):
    processes = [vmm.begin("audit", "key") for _ in range(8)]
    (key,) = {finish(process).stdout for process in processes}
    (file,) = vmm.state.glob("keys/*")
    assert key == Signer(file.read_bytes()[:32]).key.encode() + b"\n"
    assert stat.S_IMODE(file.stat().st_mode) == 0o400 and vmm.leftovers() == []


@pytest.mark.parametrize("content", [b"short", bytes(64)])
def test_a_damaged_key_stops_a_run_before_it_boots(vmm, content):
    (vmm.state / "keys").mkdir(parents=True)
    (vmm.state / "keys/audit.ed25519").write_bytes(content)
    assert_refused(vmm.run("--", "true"), "keys/audit.ed25519", "is damaged")
    assert vmm.leftovers() == []


def test_the_key_is_in_no_jail_and_signs_what_another_reader_accepts(vmm, world):
    box = StandIn(vmm, world, "--allow", "web.test")
    assert box.curl("http://web.test/hello") == "hello\n"
    seed = (vmm.state / "keys/audit.ed25519").read_bytes()[:32]
    assert seed in memory_of(box.supervisor) and seed not in box.initramfs
    for program in "vmm-stack", "vmm-proxy", "vmm-resolve", "vmm-monitor", "vmm-session":
        pid = box.helper(program)
        assert seed not in memory_of(pid)
        assert not [file for file in descriptors_of(pid) if re.search("/(keys|logs)", file)]
    assert box.verdict() == "unfinished"
    box.end()
    check_chain(box.log().splitlines(), vmm.do("audit", "key"))
    assert box.verdict() == "finished"
    assert box.events()[-1]["verified"] == ["processes", "disk lock", "cgroup", "directory"]


def digest_of_disk(path):
    data, digest = path.read_bytes(), hashlib.sha256()
    for at in range(0, len(data), 4096):
        if any(block := data[at:at + 4096]):
            digest.update(at.to_bytes(8, "little") + block)
    digest.update(len(data).to_bytes(8, "little"))
    return f"blocks:{digest.hexdigest()}"


def test_the_kernel_and_the_root_have_digests_that_follow_their_contents(vmm, world):
    def inputs():
        box = StandIn(vmm, world, "--allow", "none")
        box.end()
        return box.events("inputs")[0]

    host("cp", "--sparse=always", vmm.root, "root")
    vmm.root = Path("root")
    first, before = inputs(), os.stat("root")
    assert first["kernel"]["digest"] == "sha256:" + host("sha256sum", vmm.kernel).split()[0]
    assert first["root"]["digest"] == inputs()["root"]["digest"] == digest_of_disk(vmm.root)
    with open("root", "r+b") as root:
        root.write(b"boot")
    os.utime("root", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first["root"]["digest"] != inputs()["root"]["digest"] == digest_of_disk(vmm.root)
    for note in vmm.state.glob("digests/*"):
        note.unlink()
        note.write_bytes(b"damaged" * 100)
    assert inputs()["kernel"] == first["kernel"]


def test_our_kernel_is_not_hashed_in_a_new_state_directory_unless_it_or_its_list_has_changed(
        vmm, world):
    def is_hashed(*words):
        shutil.rmtree(vmm.state / "digests")
        box = StandIn(vmm, world, "--allow", "none", *words)
        read = int(re.search(r"rchar: (\d+)", Path(f"/proc/{box.supervisor}/io").read_text())[1])
        box.end()
        assert box.events("inputs")[0]["kernel"]["digest"] == (
            "sha256:" + hashlib.sha256(kernel.read_bytes()).hexdigest())
        return read > kernel.stat().st_size

    def flip_a_bit(path, at):
        data, before = bytearray(path.read_bytes()), path.stat()
        data[at] ^= 1
        path.write_bytes(data)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    StandIn(vmm, world, "--allow", "none").end()
    kernel, listed = Path("libexec/vmlinux"), Path("libexec/kernel-digests")
    kernel.unlink()
    shutil.copy(vmm.kernel, kernel)
    assert not is_hashed()
    assert is_hashed("--kernel", kernel)
    for path, at in (kernel, 3 * MIB), (listed, 0):
        flip_a_bit(path, at)
        assert is_hashed()
        flip_a_bit(path, at)
    assert not is_hashed()
    listed.unlink()
    assert is_hashed()


def test_a_large_root_gets_its_digest_while_the_guest_runs_and_only_once(vmm, world):
    host("cp", "--sparse=always", vmm.root, "root")
    vmm.root = Path("root")
    with open("root", "ab") as root:
        root.write(b"data" * (17 * MIB))
    box = StandIn(vmm, world, "--allow", "none")
    wait_until(lambda: box.events("digest"))
    assert box.events("inputs")[0]["root"]["digest"] is None
    box.end()
    again = StandIn(vmm, world, "--allow", "none", name="again")
    assert (box.events("digest")[0]["digest"] == again.events("inputs")[0]["root"]["digest"]
            == digest_of_disk(vmm.root))


def test_show_filters_by_event_source_task_and_time(vmm):
    def numbers(*words):
        lines = vmm.do("audit", "show", "box", "--json", *words).encode().splitlines(True)
        return [stored.index(line) + 1 for line in lines]

    now = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())
    times = [f"2020-01-0{day}T08:00:00.000Z" for day in range(1, 6)] + [now]
    stored = OURS.sign([{**event, "time": when} for event, when in zip(STORY, times)])
    plant_log(vmm, "box", stored)
    assert numbers() == [1, 2, 3, 4, 5, 6] and numbers("--event", "ex") == []
    assert numbers("--event", "exec,exit", "--event=removed") == [2, 4, 6]
    assert numbers("--source", "guest") == [3, 4] and numbers("--task", "0") == []
    assert numbers("--task", "1") == [2, 3, 4] and numbers("--task=1", "--source=host") == [2]
    assert numbers("--since", "2020-01-04") == numbers("--since=2020-01-03 08:01Z") == [4, 5, 6]
    assert numbers("--since", "1h") == [6]
    assert vmm.do("audit", "show", "box", "--event", "exit") == (
        "2020-01-04T08:00:00.000Z guest exit  task=1 status=0\n")


def test_hostile_text_stays_on_its_line_and_out_of_the_terminal(vmm):
    text = "\x1b[2J\n2030-01-31T08:00:00.000Z host  removed\r\x9b\u202e"
    plant_log(vmm, "box", [*OURS.sign([{"event": "output", "text": text}]), b"\x1b[2J\n"])
    result = vmm.attempt("audit", "show", "box")
    assert_refused(result, "a line of the log is damaged", status=0)
    assert re.fullmatch(rb"[ -~]+\n", result.stdout)


def test_a_follower_gets_each_record_as_it_comes_and_all_up_to_the_removal(vmm, world):
    box = StandIn(vmm, world, "--allow", "none")
    whole = vmm.begin("audit", "show", "box", "--follow", "--json")
    lookups = vmm.begin("audit", "show", "box", "--follow", "--event", "lookup")
    box.curl("http://web.test")
    assert read_until(lookups.stdout, b"web.test").count(b"\n") == 0
    start = read_until(whole.stdout, b"web.test")
    box.end()
    assert start + finish(whole).stdout == box.log() and finish(lookups).returncode == 0


def listen(path, kind=socket.SOCK_STREAM):
    server = socket.socket(socket.AF_UNIX, kind)
    server.settimeout(TIMEOUT_S)
    server.bind(path)
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


def lines_from(server):
    stream = server.accept()[0]
    stream.settimeout(TIMEOUT_S)
    with stream:
        return stream.makefile("rb")


def test_each_kind_of_sink_gets_every_record_and_its_head_proves_a_cut(vmm, world):
    with listen("stream") as stream, listen("syslog", socket.SOCK_DGRAM) as syslog:
        box = StandIn(vmm, world, "--allow", "none", "--audit-sink", "file:copy", "--audit-sink",
                      f"unix://{os.getcwd()}/stream", "--audit-sink", "syslog:syslog",
                      *(f"--label=n{number}={'x' * 4000}" for number in range(3)))
        messages = [syslog.recv(MIB) for _ in range(3)]
        box.end()
        lines = box.log().splitlines(True)
        messages += [syslog.recv(MIB) for _ in lines[3:]]
        assert list(lines_from(stream)) == Path("copy").read_bytes().splitlines(True) == lines
    assert [re.sub(rb"^<86>vmm\[\d+\]: ", b"", text) for text in messages[1:]] == lines[1:]
    assert len(messages[0]) <= 8192 < len(lines[0]) and messages[0].endswith(lines[0][-300:])
    assert {event["sandbox"] for event in box.events()} == {f"box.{box.events()[0]['id']}"}
    assert stat.S_IMODE(os.stat("copy").st_mode) == 0o600
    assert vmm.verify(b"".join(lines[:-1]), "--head", hash_of(lines[-1]))["verdict"] == "altered"


def test_a_sink_may_be_restarted_but_one_that_has_gone_ends_the_sandbox(vmm, world):
    with listen("sink") as server:
        box = StandIn(vmm, world, "--allow", "none", "--audit-sink", "unix:sink")
        lines_from(server).close()
    os.unlink("sink")
    with listen("sink") as server:
        box.update("-l", "a=b")
        with lines_from(server) as lines:
            assert any(b'"event":"update"' in line for line in lines)
    assert_refused(vmm.attempt("update", "box", "-l", "a=c"), "cannot write to the audit sink")
    result = finish(box.process)
    assert result.returncode == 125 and b"nothing may happen off the record" in result.stderr
    assert "audit sink" in box.events("crashed")[0]["reason"] and box.verdict() == "finished"


def test_a_sink_that_stalls_is_waited_for_only_once(vmm, world):
    os.mkfifo("sink")
    with open(os.open("sink", os.O_RDONLY | os.O_NONBLOCK)):
        box = StandIn(vmm, world, "--allow", "none", "--audit-sink", "file:sink")
        with open(os.open("sink", os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as filler:
            while filler.write(b"x" * 64):
                continue
        assert_refused(vmm.attempt("update", "box", "-l", "a=b"), "timed out")
        assert finish(box.process).returncode == 125
    crashed, removed = (time.mktime(time.strptime(event["time"][:19], "%Y-%m-%dT%H:%M:%S"))
                        for event in box.events("crashed", "removed"))
    assert removed - crashed < 9  # two records are between, and each could wait for 5 s


@pytest.mark.parametrize("sinks, phrase", [
    (["https://example.test"], "is not file:PATH"),
    (["file:"], "is not file:PATH"),
    (["file://host/path"], "is not file:PATH"),
    (["file:/dev/stderr"], "audit show --follow"),
    (["file:absent/log"], "No such file"),
    (["unix:absent"], "No such file"),
    (["syslog:."], "cannot open the audit sink"),
    (["file:log"] * 9, "the limit is 8"),
])
def test_a_sink_that_cannot_be_used_is_refused_before_anything_boots(vmm, sinks, phrase):
    assert_refused(vmm.run(*(f"--audit-sink={sink}" for sink in sinks), "--", "true"), phrase)
    assert vmm.leftovers() == list(vmm.state.glob("logs/*")) == []


def test_gc_removes_a_log_once_its_sandbox_has_been_gone_for_long_enough(vmm):
    def left():
        return sorted(path.name.split(".")[0] for path in vmm.state.glob("logs/*"))

    for name, days in ("old", 31), ("recent", 29), ("new", 0), ("stays", 400):
        plant_log(vmm, name, LINES, days * DAY_S)
    plant(vmm, "stays", state=3)
    plant_log(vmm, "notes", [], 400 * DAY_S).rename(vmm.state / "logs/notes.txt")
    assert vmm.do("gc", "--keep-logs", "500d") == "" and len(left()) == 5
    assert vmm.do("gc") == "" and left() == ["new", "notes", "recent", "stays"]
    assert vmm.do("gc", "--keep-logs", "7d") == "" and left() == ["new", "notes", "stays"]
    assert vmm.do("gc", "--keep-logs", "0") == "" and left() == ["notes", "stays"]
    assert_refused(vmm.attempt("gc", "--keep-logs", "long"), "--keep-logs")
