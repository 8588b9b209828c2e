"""Programs, stored results and seeds from each release still work. See `released.py`."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import released
import rhm_simulations as sim
import rhm_validation as validation

RELEASES = sorted((Path(__file__).parent / "samples").glob("release-*"))
RELEASES_WITH_NETWORKS = [x for x in RELEASES if (x / "history.csv").exists()]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def promised(release):
    return json.loads((release / "promises.json").read_text())


def broken_calls(before, now):
    """How a call that fitted the signature `before` could fail, or change, with `now`."""
    old, new = {x[0]: x for x in before}, {x[0]: x for x in now}
    positional = [[x[0] for x in each if x[1].startswith("POSITIONAL")] for each in (before, now)]
    faults = [
        name for name, x in old.items() if name not in new or x[2] not in (None, new[name][2])
    ]
    faults += [x[0] for x in now if x[0] not in old and x[2] is None and not x[1].startswith("VAR")]
    return faults + ["order"] * (positional[1][: len(positional[0])] != positional[0])


@pytest.mark.parametrize(
    ("changed", "faults"),
    [
        (lambda a, b=1, *, c=2, new=3: 0, []),
        (lambda a, b=1, *, c=3: 0, ["c"]),
        (lambda a, b=1, *, c=2, new: 0, ["new"]),
        (lambda a, *, b=1, c=2: 0, ["order"]),
        (lambda a, b=1: 0, ["c"]),
    ],
)
def test_a_broken_signature_is_noticed(changed, faults):
    before = released.signature(lambda a, b=1, *, c=2: 0)
    assert broken_calls(before, released.signature(changed)) == faults


def test_names_and_signatures(promised):
    now = released.public_names()
    assert not promised["names"].keys() - now.keys()
    for name, before in promised["names"].items():
        assert before is None or not broken_calls(before, now[name]), name
    assert set(promised["checks"]) <= set(validation.CHECKS)


def test_flags_and_their_defaults(promised):
    now = released.flags()
    for command, before in promised["flags"].items():
        assert {flag: now[command].get(flag) for flag in before} == before, command


@pytest.fixture(scope="module")
def json_keys(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("keys")):
        return released.json_keys()


def test_json_keys(promised, json_keys):
    for command, before in promised["json"].items():
        assert not set(before) - set(json_keys[command]), command


def test_seeds_give_the_same_grammars_data_and_steps(promised):
    before, now = promised["seeded"], released.seeded()
    assert (now["grammars"], now["data"]) == (before["grammars"], before["data"])
    losses = {name: now["losses"][name] for name in before["losses"]}
    assert losses == pytest.approx(before["losses"], rel=1e-4)


def test_a_result_folder_opens_with_every_column_unchanged(release, tmp_path):
    sim.write_csv(sim.load_runs(release / "results"), tmp_path / "runs.csv")
    before, now = (pd.read_csv(x / "runs.csv") for x in (release, tmp_path))
    pd.testing.assert_frame_equal(now[before.columns], before)


def test_a_result_folder_is_reused(release, promised, tmp_path, monkeypatch):
    """A user's function counts as changed since 2f9fdaa, unless it names the stored fingerprint."""
    monkeypatch.setattr(released.falling_error, "code_version", "95d4020ac23c", raising=False)

    def contents(folder):
        return {path.name: path.read_bytes() for path in (folder / "runs").iterdir()}

    shutil.copytree(release / "results", tmp_path / "results")
    for name, data in released.fill(tmp_path / "results", promised.get("sweeps", ())).items():
        sim.write_csv(data, tmp_path / "data.csv")
        before = pd.read_csv(release / "checks" / f"{name}.csv")
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "data.csv")[before.columns], before)
    assert contents(tmp_path / "results") == contents(release / "results")


def test_the_tables_of_checks_are_still_judged(release):
    tables = [x for x in (release / "gallery").glob("*.csv") if x.stem in validation.CHECKS]
    assert tables
    for path in tables:
        check = validation.Check.from_data(path.stem, pd.read_csv(path))
        assert check.table["measurement"].notna().any(), path.stem


def test_a_function_that_cannot_be_checked_against_its_run_gives_a_warning():
    folder = Path(__file__).parent / "samples" / "release-2f9fdaa" / "results"
    key = sim.load_runs(folder).query("learner == 'network'")["key"].iloc[0]
    with pytest.warns(UserWarning, match="cannot be checked"):
        sim.load_network(folder, key, network=released.build)


@pytest.mark.filterwarnings("ignore:An earlier release made this run")
@pytest.mark.parametrize("release", RELEASES_WITH_NETWORKS, ids=lambda path: path.name)
def test_histories_and_kept_networks_open_and_their_runs_repeat(release, promised, tmp_path):
    folder = release / "results"
    sim.write_csv(sim.load_history(folder), tmp_path / "history.csv")
    before, now = (pd.read_csv(x / "history.csv") for x in (release, tmp_path))
    order = ["key", "quantity", "layer", "level", "step"]
    before, now = (x[before.columns].sort_values(order, ignore_index=True) for x in (before, now))
    pd.testing.assert_frame_equal(now, before)
    runs, logits = sim.load_runs(folder).set_index("key"), released.kept_logits(folder)
    assert {"lcn", "transformer", "network"} <= set(runs.loc[list(logits), "learner"])
    for key, expected in promised["kept_logits"].items():
        np.testing.assert_allclose(logits[key], expected, atol=1e-5)
        own = {"network": released.build} if runs.loc[key, "learner"] == "network" else {}
        again = sim.rerun(folder, key, **own)
        assert again.train_loss == pytest.approx(runs.loc[key, "train_loss"], rel=1e-3)


def test_a_state_dict_loads(promised):
    network = sim.MatchedCNN(released.MODEL, 3, input_scale=2)
    network.load_state_dict({name: torch.tensor(x) for name, x in promised["state_dict"].items()})
    np.testing.assert_allclose(
        network(released.network_inputs()).detach(), promised["logits"], atol=1e-6
    )
