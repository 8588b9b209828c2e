"""What every registered task must do, under its own name and under another."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_simulations.tasks.base import Task, divergences, loss_scores
from rhm_simulations.tasks.registry import TASKS
from rhm_theory.support.sampled import Sampled

MODEL = rhm.Model(v=6, m=2, L=2)
ROOT = Path(__file__).parents[2]


def outcome(task, rhm_command):
    name = "gpt" if task.causal else "transformer" if task.per_position else "cnn"
    learner = sim.Learner(
        name,
        task=task.name,
        test_size=100,
        **(
            {"depth": 1, "width": 8, "learning_rate": 0.03, "online": True}
            if task.per_position
            else {}
        ),
    )
    recorded = sim.Learner(learner, record=["error", "test_loss"])
    spec = {
        "models": MODEL,
        "sizes": [3, 2000 if learner.online else 40],
        "learners": recorded,
        "grammars": 2,
    }
    runs = sim.sweep(spec, task.name, workers=0).runs
    found = sim.threshold(MODEL, learner=learner, grammars=1, max_runs=2, workers=0)
    option = {task.score.option: 0.5}
    sizes = "-v 6 -m 2 -L 2 --task", task.name
    return {
        "scores": runs[task.score.column].tolist(),
        "steps": runs["steps"].tolist(),
        "data": task.examples(MODEL, sim.sample(rhm.Grammar.random(MODEL), 3)).labels.tolist(),
        "history": sim.load_history(task.name)["value"].tolist(),
        "search": found.runs[task.score.column].tolist(),
        "thresholds": validation.threshold_table(runs).select_dtypes("number").to_csv(),
        "methods": validation.methods(runs, **option),
        "axis": validation.plot_learning_curves(runs).get_ylabel(),
        "plan": sim.plan(spec)["bytes"].tolist(),
        "train": rhm_command(
            f"train -P 30 --test-size 50 --learner {name} --max-steps 20 {sizes[0]}", sizes[1]
        ).out,
    }


@pytest.mark.parametrize("name", list(TASKS))
def test_a_renamed_copy_does_just_the_same(name, monkeypatch, rhm_command):
    task, copy = TASKS[name], replace(TASKS[name], name="copy")
    monkeypatch.setitem(TASKS, "copy", copy)
    original = outcome(task, rhm_command)
    assert outcome(copy, rhm_command) == original
    assert np.mean(original["scores"][:2]) > np.mean(original["scores"][2:])
    assert task.goal in original["methods"]
    files = rhm_command("plot copy --legend outside --json").json["files"]
    assert ("copy/copy_curves.pdf" if task.score.has_steps else "copy/collapse.pdf") in files


class FirstToken(Task):
    """An output at every position, of which one counts and looks ahead. Nothing else knows it."""

    goal = "the first token"
    per_position = True

    def shape(self, model):
        return sim.Shape(model.d, model.v + 1, model.v, model, per_position=True)

    def check(self, model):
        pass

    def examples(self, model, drawn, seed=0):
        first = np.arange(model.d) == 0
        return sim.Sample(np.where(first, model.v, drawn.tokens), np.where(first, drawn.tokens, -1))

    def scorer(self, grammar, test):
        laws = np.eye(grammar.model.v)[test.labels[:, 0]]
        return lambda x: loss_scores([1.8, 0.0], Sampled.mean(divergences(laws, x[:, 0])))


def test_a_new_task_needs_no_other_change(monkeypatch):
    monkeypatch.setitem(TASKS, "first", FirstToken("first"))
    options = {"learner": "transformer", "depth": 1, "online": True, "test_size": 200}
    grammar = rhm.Grammar.random(MODEL)
    run = sim.train(grammar, 6000, task="first", **options)
    assert run.test_loss < rhm.token_losses(grammar)[0] - 0.3  # the best with no later tokens


def test_no_code_outside_the_tasks_compares_a_name():
    names = "|".join(TASKS)
    compared = re.compile(rf"""task\S*\s*(==|!=|in|not in)\s*[(\[{{]?["']({names})["']""")
    assert compared.search('if runs["task"] == "token":')
    for folder in ("rhm_cli", "simulations", "validation"):
        for path in (ROOT / folder).rglob("*.py"):
            assert not compared.search(path.read_text("utf-8")), path
