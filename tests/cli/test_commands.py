import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rhm_theory as rhm
from rhm_cli.main import COMMANDS


def test_predict(rhm_command):
    found = rhm_command("predict -v 8 -m 8 -L 3 --json").json
    assert (found["p_star"], found["p_star_asymptotic"], found["p_max"]) == (5183, 4096, 8**8)
    assert found["spread"]["q05"] < 5183 < found["spread"]["q95"]
    assert "5183" in rhm_command("predict -v 8 -m 8 -L 3").out
    assert rhm_command("predict -v 8 -m 8 -L 40 --json").json["p_max"] is None
    mixed = rhm_command(
        "predict -v 6,4 -m 2 -s 2,3 --zipf 1 --probabilities 2=1/4,3/4 --by-level --json"
    ).json
    assert mixed["p_star"] == rhm.p_star(
        rhm.Model([6, 4], 2, [2, 3], zipf=1, probabilities={2: [0.25, 0.75]})
    )
    assert [(x["level"], x["p_star_asymptotic"]) for x in mixed["levels"]] == [(2, None)]


def test_predict_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "rhm_cli", "predict", "-v8", "-m8", "-L3"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stderr.splitlines()
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in lines}
    assert "numpy" in loaded
    assert not loaded & {"torch", "numba", "sympy", "scipy", "pandas", "matplotlib"}


def test_no_signal_is_null_in_json(rhm_command):
    rhm.Grammar.uncorrelated(rhm.Model(v=3, m=3, L=2)).save("flat.json")
    found = rhm_command("predict --grammar flat.json --json").json
    assert (found["signal"], found["p_star"]) == (0, None)
    assert "Leave the sizes out" in rhm_command("predict --grammar flat.json -m 2").err


def test_derive(rhm_command):
    assert "P^* = 5183" in rhm_command("derive -v 8 -m 8 -L 3").out
    assert "P^* = 2179/8 ~ 272.375" in rhm_command("derive -v 8 -m 3 -L 3").out
    assert r"\lambda" in rhm_command("derive --latex").out


def test_sample_then_estimate(rhm_command):
    rhm_command("sample -v 6 -m 3 -L 2 -P 10_000 --out d.npz --hidden --save-grammar g.json")
    with np.load("d.npz") as data:
        assert (
            rhm.parse(rhm.Grammar.load("g.json"), data["tokens"]).labels == data["labels"]
        ).all()
        assert data["hidden_1"].shape == (10_000, 2)
    truth = rhm_command("predict --grammar g.json --json").json["p_star"]
    found = rhm_command("estimate d.npz --out figures --json").json
    assert found["p_star"] == pytest.approx(truth, rel=0.05) and found["low"] < found["high"]
    assert len(list(Path("figures").glob("[!.]*"))) == 6
    np.savez("flat.npz", tokens=np.zeros((50, 4), int), labels=np.arange(50) % 2)
    assert "cannot be told from zero" in rhm_command("estimate flat.npz --out figures").out


def test_onestep_train_and_threshold(rhm_command):
    rows = rhm_command("onestep -v 4 -m 3 -L 2 -P 50,1e12 --grammars 50 --json").json["rows"]
    assert [row["P"] for row in rows] == [50, 10**12]
    assert all(row["sensitivity"] == pytest.approx(row["predicted"], abs=0.08) for row in rows)
    assert rhm_command("train -v 4 -m 3 -L 3 -P 2e3 --json").json["relative_error"] < 0.1
    stopped = rhm_command("train -v 4 -m 3 -L 3 -P 200 --max-steps 3 --json").json
    assert (stopped["status"], stopped["steps"], stopped["relative_error"]) == (
        "out_of_steps",
        3,
        None,
    )
    found = rhm_command("threshold -v 4 -m 3 -L 3 --grammars 2 --workers 0 --json").json
    assert found["low"] < found["threshold"] < found["high"] and 108 < found["threshold"] < 1080
    assert (
        "Not reached"
        in rhm_command("threshold -v 4 -m 3 -L 3 --grammars 1 --max-P 20 --workers 0").out
    )


def test_import_then_plot(rhm_command):
    Path("runs.csv").write_text("v,m,L,P,accuracy\n4,2,3,20,40\n4,2,3,200,99\n")
    Path("notes.txt").write_text("nothing here")
    found = rhm_command("import runs.csv notes.txt --out store --json").json
    assert found["imported"] == 2 and list(found["skipped"]) == ["notes.txt"]
    plotted = rhm_command("plot store --json").json
    assert 20 < plotted["thresholds"][0]["threshold"] < 200
    assert all(Path(file).stat().st_size for file in plotted["files"])


def test_validate_writes_a_report_and_fails_on_a_wrong_theory(rhm_command, monkeypatch):
    line = "validate -v 4 -m 3 -L 3 --grammars 2 --workers 0 --out report --json"
    *exact, trained = rhm_command(line).json["checks"]
    assert [check["verdict"] for check in exact] == ["pass"] * 4
    assert trained["outcome"] == "undecided at these sizes"  # two grammars give a wide interval
    page = Path("report/index.html").read_text()
    assert (
        page.count('src="data:image/png') == 5
        and "http" not in page.replace("base64", "").split("src=")[0]
    )
    assert {path.suffix for path in Path("report").glob("one_step*")} == {".csv", ".png", ".pdf"}
    monkeypatch.setattr(rhm, "one_step_sensitivity", lambda *_: 0.5)
    assert rhm_command(line.replace("--grammars 2", "--check one_step")).status == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict", "No model"),
        ("predict -v 8 -m 9 -L 2", "Lower m to 8"),
        ("predict -v 8 -m 2.5 -L 2", "not a whole number"),
        ("predict -v 8 -m 2 -L 2 --classes 1", "at least 2"),
        ("predict -v 8 -m 2 -L 2 --position 2", "from 0 to 1"),
        ("predict -v 8 -m 2 -L 2 --position -1", "from 0 to 1"),
        ("predict -v 8 -m 2 -L 2 --zipf 1 --no-replace", "Sample with replacement"),
        ("predict -v 1e6 -m 1e6 -L 100", "range of a float"),
        ("predict --grammar missing.json", "does not exist"),
        ("sample -v 4 -m 2 -L 2 -P 0 --out x.npz", "at least 1"),
        ("sample -v 4 -m 2 -L 2 -P 33 --no-replace --out x.npz", "P_max = 32"),
        ("sample -v 8 -m 8 -L 40 -P 10 --out x.npz", "GiB"),
        ("sample -v 4 -m 2 -L 2 -P 5 --out file/x.npz", "Cannot write"),
        ("onestep -v 4 -m 1 -L 2", "no synonyms"),
        ("train -v 8 -m 8 -L 40 -P 10", "GiB"),
        ("threshold -v 4 -m 2 -L 3 --level 2", "between 0 and 1"),
        ("threshold -v 4 -m 2 -L 3 --device cuda:99", "not available"),
        ("validate --out file/report", "Cannot write"),
        ("validate -v 8 -m 8 -L 8", "--no-cnn"),
        ("sweep file --out out", "no models"),
        ("sweep file --out out --shard 3/2", "I/N"),
        ("plot .", "holds no results"),
        ("import file --out out", "No run could be imported"),
    ],
)
def test_bad_input_exits_with_status_2(rhm_command, line, message):
    Path("file").write_text("text")
    outcome = rhm_command(line, "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_json(rhm_command, name):
    assert "--json" in rhm_command(name, "--help").out
