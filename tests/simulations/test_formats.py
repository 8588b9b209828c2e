"""The stored samples of each format open, and hold what the manual says that they hold."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.data.encoding import one_hot
from rhm_simulations.store.tables import COLUMNS
from rhm_theory.support.outputs import OutputFolder

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests" / "samples" / "folder-v1"


@pytest.fixture
def trained():
    (run,) = sim.load_runs(SAMPLE).query("origin == 'given'").itertuples()
    return run


def test_the_history_ends_at_the_runs_own_error(trained):
    history = sim.load_history(SAMPLE, trained.key)
    assert history["step"].tolist() == [0, 1, trained.steps]
    assert history["value"].iloc[-1] == pytest.approx(trained.test_error)


def test_the_network_has_that_error_on_the_stored_grammars_data(trained):
    _, test = sim.load_data(SAMPLE, trained.key)
    logits = sim.load_network(SAMPLE, trained.key)(torch.tensor(one_hot(test.tokens, 4)).float())
    assert np.mean(logits.argmax(1).numpy() != test.labels) == pytest.approx(trained.test_error)


def test_an_imported_row_is_known_by_its_table(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "moved")
    (folder / "theirs.csv").write_text("v,m,L,P,test_error\n4,2,2,12,0.125\n")
    assert not sim.import_runs(folder, folder).skipped
    assert sim.load_runs(folder).query("origin == 'table'")["test_error"].tolist() == [0.125]


def test_the_ledger_vouches_for_an_unchanged_file_only(tmp_path):
    folder = OutputFolder(shutil.copytree(SAMPLE, tmp_path / "copy"), "plot")
    folder.check(["runs.csv"])
    (folder.path / "runs.csv").write_text("edited")
    with pytest.raises(rhm.InputError, match="would replace"):
        folder.check(["runs.csv"])


def test_a_newer_ledger_is_refused_and_kept(tmp_path):
    ledger = tmp_path / ".rhm-written.json"
    ledger.write_text('{"format": "rhm-written", "version": 2}')
    with pytest.raises(rhm.InputError, match="Upgrade"), OutputFolder(tmp_path, "plot").writing():
        pass
    assert '"version": 2' in ledger.read_text()


def test_the_manual_describes_every_column():
    named = re.findall(r"`(\w+)`", (ROOT / "docs" / "formats.md").read_text())
    assert not set(COLUMNS) - set(named)
