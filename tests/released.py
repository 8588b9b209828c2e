"""What a release promises, described so that two versions of the code can be compared.

`python tests/released.py COMMIT` records what that commit's code does in `samples/release-COMMIT`.
`test_release.py` holds every later version to each folder written in this way. A release keeps the
names of the cases that it ran, so add new cases here and leave the old ones as they are.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import typer

import rhm_simulations as sim
import rhm_theory as rhm
import rhm_validation as validation
from rhm_cli import main as cli

MODEL = rhm.Model(v=4, m=3, L=3)
TABLE = "v,m,L,P,seed,accuracy,learner\n4,3,3,50,0,0.4,theirs\n4,3,3,500,0,0.99,theirs\n"
SWEEP = {
    "models": [MODEL.to_dict()],
    "sizes": [60],
    "learners": [
        {"name": ["cnn", "shallow", "mlp", "ntk", "clustering"]},
        {"protocol": "paper", "max_steps": 50, "label_noise": 0.1},
        {"device": "torch", "max_steps": 5, "replace": True},
    ],
}
OTHER_MODELS = {
    "models": [
        {"v": 3, "m": 3, "L": 2, "uncorrelated": True},
        {"v": [[4, 3]], "m": 2, "zipf": 1},
    ],
    "sizes": [20],
    "learners": "clustering",
}
MEASUREMENTS = {
    "crossing": {"models": [MODEL], "ratios": (0.5, 2), "trials": 5},
    "one_step": {"models": [MODEL], "ratios": (1,), "trials": 3},
    "invariance": {"model": rhm.Model(v=4, m=3, L=2), "ratios": (0.3, 1.5), "grammars": 1},
    "pairs": {"model": rhm.Model(v=6, m=2, L=2), "sizes": (100,), "trials": 5},
    "synonyms": {"model": MODEL, "ratios": (1,), "trials": 5},
    "locality": {"dimensions": (4,), "sizes": (16, 32), "trials": 1},
}
COMMANDS = {
    "predict": "-v 4 -m 3 -L 3 --by-level --grammars 3",
    "derive": "-v 4 -m 3 -L 2",
    "sample": "-v 4 -m 3 -L 3 -P 2000 --out data.npz",
    "estimate": "data.npz",
    "onestep": "-v 4 -m 3 -L 2 -P 50 --grammars 3",
    "train": "-v 4 -m 3 -L 3 -P 50",
    "threshold": "-v 4 -m 3 -L 3 --learner clustering --grammars 2 --workers 0",
    "validate": "-v 3 -m 2 -L 2 --no-cnn --workers 0",
    "sweep": "sweep.toml --out out --workers 0",
    "import": "table.csv --out out",
    "plot": "out",
    "methods": "out",
    "cite": "",
    "plan": "sweep.toml",
    "predict token": "-v 4 -m 2 -L 2 --task token",
    "predict lazy": "-v 4 -m 4 -L 3",
    "train token": "-v 4 -m 2 -L 2 -P 50 --task token --test-size 50 --record error",
    "threshold token": "-v 4 -m 2 -L 2 --task token --grammars 1 --max-runs 2 --test-size 50 "
    "--workers 0",
}
SHORT = {"max_steps": 6, "test_size": 40}
RECORDED = {"record": ["loss", "error", "train_error", "test_loss"], "record_steps": [0, 3]}
SWEEPS = {
    "networks": [
        {"name": ["cnn", "lcn"], **SHORT, **RECORDED},
        {"name": "transformer", "depth": 1, "width": 8, **SHORT, **RECORDED},
        {"output_scale": 2, "weight_decay": 0.01, "engine": "torch", **SHORT},
        {"record": ["sensitivity", "dimension"], "record_steps": [1], "width": 8, **SHORT},
        {"name": "ntk", "kernel": "shallow"},
    ],
    "tokens": [
        {"task": "token", "test_size": 40, **RECORDED},
        {"task": "token", "online": True, "test_size": 40},
        {"online": True, "test_size": 40},
    ],
}
"""Learners whose runs are kept with their networks, on a random and on a given grammar."""


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return [
        [x.name, x.kind.name, None if x.default is x.empty else repr(x.default)]
        for x in parameters
        if not x.name.startswith("_")
    ]


def public_names():
    """{name: its signature, or None where it has none}, with the members of classes."""
    found = {}
    for package in (rhm, sim, validation):
        for short in package.__all__:
            name, thing = f"{package.__name__}.{short}", getattr(package, short)
            is_error = inspect.isclass(thing) and issubclass(thing, Exception)
            found[name] = signature(thing) if callable(thing) and not is_error else None
            if inspect.isclass(thing):
                found |= {f"{name}.{member}": x for member, x in _members(thing)}
    return found


def _members(owner):
    if dataclasses.is_dataclass(owner):
        yield from ((x.name, None) for x in dataclasses.fields(owner) if x.name[0] != "_")
    for base in (x for x in owner.__mro__ if x.__module__.startswith("rhm_")):
        for name in (x for x in vars(base) if x[0] != "_"):
            member = getattr(owner, name)
            plain = inspect.isfunction(member) or inspect.ismethod(member)
            yield name, signature(member) if plain else None


def flags():
    """{command: {flag or argument: its default}}."""
    commands = typer.main.get_command(cli._app(cli.COMMANDS)).commands
    return {
        name: {flag: repr(x.default) for x in command.params for flag in x.opts + x.secondary_opts}
        for name, command in commands.items()
    }


def json_keys():
    """{command: the paths of the keys in its JSON output}. It writes to the current folder."""
    Path("table.csv").write_text(TABLE)
    Path("sweep.toml").write_text("sizes = [30]\n[[models]]\nv = 4\nm = 3\nL = 3")
    found = {}
    for name, line in COMMANDS.items():
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
            cli.main([name.split()[0], *line.split(), "--json"])
        found[name] = sorted(set(_paths(json.loads(out.getvalue()))))
    return found


def _paths(value, path=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _paths(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")


def seeded():
    """What fixed seeds give: grammars, data, and the loss after a few steps."""
    grammar = rhm.Grammar.random(MODEL, 7)
    zipf = rhm.Grammar.random(rhm.Model([4, 5], [2, 3], [3, 2], zipf=1), 7)
    samples = {
        "with replacement": sim.sample(grammar, 3, 5),
        "zipf": sim.sample(zipf, 3, 5),
        "test set": sim.split(grammar, 4, 3, 5)[1],
    }
    learners = {
        "cnn": {},
        "paper": {"protocol": "paper", "batch_size": 32},
        "torch": {"device": "torch"},
        "noisy": {"label_noise": 0.3},
        "shallow": {"learner": "shallow"},
        "mlp": {"learner": "mlp"},
        "lcn": {"learner": "lcn"},
        "transformer": {"learner": "transformer"},
        "own": {"network": build, "hidden": 5},
        "token": {"task": "token", "test_size": 50},
    }
    return {
        "grammars": [
            x.digest for x in (grammar, zipf, rhm.Grammar.uncorrelated(rhm.Model(3, 3, L=2), 7))
        ],
        "data": {name: [x.tokens.tolist(), x.labels.tolist()] for name, x in samples.items()},
        "losses": {
            name: sim.train(grammar, 200, 5, max_steps=14, **options).train_loss
            for name, options in learners.items()
        },
    }


def falling_error(grammar, P, seed):
    return 0.7 / (1 + P / 20) + seed % 100 / 1e4


def build(shape, hidden):
    nn = torch.nn
    first = nn.Linear(shape.d * shape.v, hidden)
    return nn.Sequential(nn.Flatten(), first, nn.ReLU(), nn.Linear(hidden, shape.n_outputs))


def _kept_sweep(learners, folder):
    models = [MODEL, rhm.Grammar.random(MODEL, 9)]
    spec = {"models": models, "sizes": [60], "learners": learners}
    sim.sweep(spec, folder, workers=0, keep_networks=True)


def kept_logits(folder):
    """{key: what that run's kept network makes of fixed inputs}."""
    runs, found = sim.load_runs(folder).set_index("key"), {}
    for key in sorted(path.stem for path in folder.glob("networks/*.npz")):
        own = {"network": build} if runs.loc[key, "learner"] == "network" else {}
        inputs = network_inputs(4 + (runs.loc[key, "task"] == "token"))
        found[key] = sim.load_network(folder, key, **own)(inputs).tolist()
    return found


def fill(folder, sweeps):
    """Make runs and measurements of every kind in `folder`, or find them there."""
    stored = {"out": folder, "workers": 0}
    for name in sweeps:
        _kept_sweep(SWEEPS[name], folder)
    sim.sweep(SWEEP, **stored)
    sim.sweep(OTHER_MODELS, **stored)
    sim.threshold(rhm.Grammar.random(MODEL, 9), learner="clustering", grammars=1, **stored)
    sim.threshold(MODEL, learner=falling_error, name="mine", grammars=1, tolerance=2, **stored)
    return {name: validation.check(name, **stored, **x).data for name, x in MEASUREMENTS.items()}


def network_inputs(v=4):
    return torch.from_numpy(sim.one_hot(sim.sample(rhm.Grammar.random(MODEL), 4).tokens, v))


def record(folder):
    _kept_sweep([{"network": build, "hidden": 5, **SHORT, **RECORDED}], folder / "results")
    for name, data in fill(folder / "results", SWEEPS).items():
        sim.write_csv(data, folder / "checks" / f"{name}.csv")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        keys = json_keys()
        sim.import_runs("table.csv", folder / "results")
    sim.write_csv(sim.load_runs(folder / "results"), folder / "runs.csv")
    sim.write_csv(sim.load_history(folder / "results"), folder / "history.csv")
    network = sim.MatchedCNN(MODEL, 3, seed=1, input_scale=2)
    promises = {
        "names": public_names(),
        "checks": validation.CHECKS,
        "flags": flags(),
        "json": keys,
        "seeded": seeded(),
        "sweeps": list(SWEEPS),
        "kept_logits": kept_logits(folder / "results"),
        "state_dict": {name: x.tolist() for name, x in network.state_dict().items()},
        "logits": network(network_inputs()).tolist(),
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in promises.items())
    (folder / "promises.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_commit(commit):
    """Run this file on a copy of the commit's code, and keep its claims' tables."""
    folder = Path(__file__).resolve().parent / "samples" / f"release-{commit}"
    folder.mkdir()
    with tempfile.TemporaryDirectory() as code:
        subprocess.run(["git", "clone", "-q", folder.parents[2], code], check=True)
        subprocess.run(["git", "-C", code, "checkout", "-q", commit], check=True)
        path = os.pathsep.join(str(Path(code, x)) for x in ("", "simulations", "validation"))
        call = f"import released, pathlib; released.record(pathlib.Path({str(folder)!r}))"
        settings = {"cwd": folder.parents[1], "env": os.environ | {"PYTHONPATH": path}}
        subprocess.run([sys.executable, "-c", call], check=True, **settings)
        shutil.copytree(Path(code, "paper_figures", "tables"), folder / "gallery")


if __name__ == "__main__":
    record_commit(sys.argv[1])
