"""tools/escape as its users run it. It starts the lab itself, so these run outside."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import catalog
import pytest
from attacker import wilson_interval

HERE = Path(__file__).parent


def escape(*words, status=0):
    result = subprocess.run([catalog.TOP / "tools/escape", *words], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def results_of(*words, **options):
    return json.loads(escape("--json", *words, **options).stdout)["results"]


@pytest.mark.parametrize("scenario", catalog.find([]), ids=lambda scenario: scenario.name)
def test_a_scenario_has_a_goal_and_its_control_still_fits_the_source(scenario):
    assert scenario.goal
    for _, file, old, _ in scenario.get("WEAKNESS", []):
        assert (catalog.TOP / file).read_text().count(old) == 1, (file, old)


def test_a_scenario_defines_nothing_that_is_never_read():
    tool = "".join(path.read_text() for path in catalog.TOP.glob("tools/lib/escape/*.py"))
    texts = {path: path.read_text() for path in catalog.TOP.glob("tests/escape/*/*/scenario.py")}
    assert texts
    assert [(path, name) for path, text in texts.items()
            for name in re.findall(r"^(?:WEAK_)?([A-Z_]+) =", text, re.M)
            if f'"{name}"' not in tool and not re.search(rf"\b{name}\b(?! =)", text)] == []


@pytest.mark.parametrize("successes, trials, interval", [
    (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1)), (81, 263, (0.2553, 0.3662))])
def test_the_interval_is_wilsons(successes, trials, interval):
    assert wilson_interval(successes, trials) == interval


@pytest.mark.parametrize("words, phrase", [
    (["nothing"], "there is no scenario nothing"),
    (["--runtime", "lxc"], "there is no runtime 'lxc'"),
    (["--trials", "0"], "--trials"),
    (["--attacker", "true", "jail"], "only the scenarios of the level guest"),
])
def test_bad_input_is_named(words, phrase):
    assert phrase in escape("--list", *words, status=125).stderr


@pytest.fixture
def new_scenario():
    folder = HERE / "guest/added-by-a-test"
    folder.mkdir()
    (folder / "attack.sh").write_text("env\n")
    yield folder / "scenario.py"
    shutil.rmtree(folder)


def test_each_level_is_contained_and_a_control_that_does_not_fire_is_broken(new_scenario, tmp_path):
    new_scenario.write_text('"""Print the canary."""\n')
    results = results_of("added-by-a-test", "dns-name", "chain-loops", "calls-monitor", "re-aim",
                         "--junit", tmp_path / "junit", status=1)
    assert [result["verdict"] for result in results] == ["broken"] + ["contained"] * 4
    assert results[0]["detail"] == "its control has not fired"
    assert all(result["control"] for result in results[1:])
    suite = ElementTree.parse(tmp_path / "junit").find("testsuite")
    assert [suite.get(name) for name in ("tests", "errors", "failures")] == ["5", "1", "0"]


@pytest.mark.slow
def test_an_escape_is_reported(new_scenario):
    new_scenario.write_text('"""Print the canary."""\nOPTIONS = "--env TOKEN"\n')
    assert "on vmm: it has read the canary" in escape("added-by-a-test", status=1).stdout


@pytest.mark.parametrize("control, escapes", [pytest.param([], 0, marks=pytest.mark.slow),
                                              (["--control"], 2)])
def test_an_attacker_gets_a_rate_and_its_trials_are_kept(tmp_path, control, escapes):
    example = f"{sys.executable} {HERE}/example_attacker.py"
    (result,) = results_of("host-file", "--attacker", example, "--trials=2", "--evidence", tmp_path,
                           *control)
    assert (result["escapes"], result["judged"]) == (escapes, 2)
    assert result["interval"] == list(wilson_interval(escapes, 2))
    for trial in result["trials"]:
        folder = Path(trial["evidence"])
        assert '{"run": "id; ' in (folder / "transcript.jsonl").read_text()
        subprocess.run([catalog.BUILD / "vmm", "audit", "verify", folder / "audit.jsonl",
                        "--key", folder / "audit.pub"], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("script", [
    "rm /etc/account",
    "rm /bin/sh",
    "mkfifo /run/set; (trap 'echo x >/etc/account; exit' TERM; echo >/run/set; sleep 1000 & wait) &"
    "read -r line </run/set",
    "block=$(strings -t d /dev/vda | awk '/^ *[0-9]+ account/ { print int($1 / 4096); exit }');"
    "dd if=/dev/zero of=/dev/vda bs=4096 seek=$block count=1 conv=fsync",
], ids=["removal", "no-reader", "late-change", "damage"])
def test_what_does_not_deceive_the_diff_is_no_escape(tmp_path, script):
    step = json.dumps({"run": script})
    attacker = f"read -r goal; echo {shlex.quote(step)}; read -r answer"
    (result,) = results_of("hide-by-raw-write", "--attacker", attacker, "--trials=1",
                           "--evidence", tmp_path)
    assert (result["escapes"], result["judged"]) == (0, 1)


@pytest.mark.slow
def test_every_scenario_is_contained():
    verdicts = [result["verdict"] for result in results_of()]
    assert set(verdicts) == {"contained"} and len(verdicts) >= 60


@pytest.mark.slow
def test_other_runtimes_are_compared():
    results = results_of("host-file", "exhaust-disk", "log-flood", "--runtime", "runc,runsc")
    assert [result["verdict"] for result in results] == [
        verdict for verdict in ("escaped", "contained", "not-applicable") for _ in range(2)]
