"""Histories, networks and grammars that are cut short, and files that cannot be replaced."""

import errno
import time
from pathlib import Path

import pytest

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.store.folder import Store
from rhm_simulations.store.jobs import Job

GRAMMAR = rhm.Grammar.random(rhm.Model(v=4, m=2, L=2))
SWEEP = {"models": GRAMMAR, "sizes": [8, 10], "learners": {"record": "error", "max_steps": 5}}


@pytest.mark.parametrize("length", [0, 50, -2])
@pytest.mark.parametrize(
    ("pattern", "runs"), [("histories/*/*", 1), ("networks/*", 1), ("grammars/*", 0)]
)
def test_a_file_that_is_cut_short_is_made_again(tmp_path, pattern, runs, length):
    def new(**options):
        return sim.sweep(SWEEP, tmp_path, workers=0, keep_networks=True, **options).new

    assert [new(), new()] == [2, 0]
    file = next(tmp_path.glob(pattern))
    whole = file.read_bytes()
    file.write_bytes(whole[:length])
    assert new(dry_run=True) == runs and file.read_bytes() == whole[:length]
    assert new() == runs and file.read_bytes() == whole


def refuse_to_replace(monkeypatch, errors):
    replace = Path.replace

    def refusing(self, target):
        if errors:
            raise errors.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(time, "sleep", lambda _: None)


def test_a_reader_on_windows_only_delays_a_save(tmp_path, monkeypatch):
    job, store = Job("test", {"k": 0}, lambda: {"value": 3}), Store(tmp_path).prepare()
    refuse_to_replace(monkeypatch, [OSError(errno.EACCES, "Access is denied")] * 3)
    store.put(job.execute())
    assert store.finished(job)["result"] == {"value": 3}


@pytest.mark.parametrize(("number", "fix"), [(errno.EACCES, "file open"), (errno.ENOSPC, "room")])
def test_a_save_that_fails_names_the_file_and_the_right_fix(tmp_path, monkeypatch, number, fix):
    job, store = Job("test", {"k": 0}, lambda: {"value": 3}), Store(tmp_path).prepare()
    refuse_to_replace(monkeypatch, [OSError(number, "The cause")] * 100)
    with pytest.raises(rhm.InputError, match=f"{job.key}.json: The cause.*{fix}"):
        store.put(job.execute())
    assert not any(store.runs.iterdir())
