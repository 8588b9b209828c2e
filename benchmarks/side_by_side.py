"""The step, the store, start-up and a search, here and in another checkout, as ratios in one run.

This file is run as a script on each checkout's packages. So it uses only public names that both
have, and imports nothing from the other benchmarks.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from time import process_time
from timeit import timeit
from typing import Any

import rhm_simulations as sim
import rhm_theory as rhm

ROUNDS = 5
RUNS: list[Any] = [  # v = m, L, and the learner's options
    (8, 2, {"width": 256, "max_steps": 2000}),
    (8, 3, {"width": 256, "max_steps": 1000}),
    (4, 3, {"width": 64, "max_steps": 10_000}),
    (4, 3, {"width": 64, "max_steps": 1000, "engine": "torch"}),
]
COMMANDS = ("--help", "predict -v 8 -m 8 -L 3", "train -v 4 -m 2 -L 2 -P 8")
AMBIGUOUS = """
S -> A [0.6] | B [0.4]
A -> P Q [0.5] | R T [0.3] | U W [0.2]
B -> Q P [0.5] | T U [0.3] | R W [0.2]
P -> 'a' 'b' | 'c' 'c' | 'd' 'a' | 'e' 'f'
Q -> 'b' 'a' | 'c' 'd' | 'a' 'b' | 'f' 'e'
R -> 'a' 'c' | 'd' 'd' | 'b' 'b' | 'c' 'c'
T -> 'e' 'a' | 'b' 'f' | 'd' 'a' | 'c' 'd'
U -> 'f' 'f' | 'a' 'e' | 'a' 'c' | 'b' 'a'
W -> 'e' 'e' | 'd' 'b' | 'b' 'f' | 'e' 'f'
"""


def store_work(runs: int, folder: str) -> dict[str, Any]:
    """Resuming and loading a folder of real runs. The first call to resume makes them."""
    sweep = {
        "models": {"v": 4, "m": 2, "L": 2},
        "learners": "clustering",
        "sizes": list(range(1, 21)),
        "grammars": runs // 20,
    }
    return {
        f"store: resume {runs} runs": partial(sim.sweep, sweep, folder),
        f"store: load {runs} runs": partial(sim.load_runs, folder),
    }


def time_one_round() -> dict[str, float]:
    """The seconds that each piece of work takes, after a warm-up."""
    work = store_work(5000, "runs")
    for v, L, options in RUNS:
        grammar = rhm.Grammar.random(rhm.Model(v=v, m=v, L=L))
        train = partial(sim.train, grammar, 2560, stop_loss=1e-30, **options)
        work[f"step: v = m = {v}, L = {L}, {options}"] = train
    for command in COMMANDS:
        arguments = [sys.executable, "-m", "rhm_cli", *command.split()]
        work[f"start-up: rhm {command}"] = partial(subprocess.check_output, arguments)
    return {name: timeit(function, setup=function, number=1) for name, function in work.items()}


def time_a_search(seed: int) -> dict[str, float]:
    """The CPU seconds of a transformer's default search, in one repeat, after a warm-up."""
    grammar = rhm.LayeredGrammar.from_text(AMBIGUOUS)
    sim.train(grammar, 8, learner="transformer", max_steps=1)
    start = process_time()
    found = sim.threshold(grammar, learner="transformer", grammars=1, seed=seed, workers=0)
    print(found, "from the sizes", *found.runs["P"], file=sys.stderr)
    return {"search: a transformer on an ambiguous grammar": process_time() - start}


def times_in(checkout: Path, folder: str, arguments: list[str]) -> Any:
    paths = [str(checkout.resolve() / name) for name in (".", "simulations", "validation")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OMP_NUM_THREADS": "1"}
    # With -P, Python does not look for modules beside this file.
    command = [sys.executable, "-P", __file__, *arguments]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


def compare(other: Path, names: list[str]) -> None:
    """Print the median seconds in both checkouts, which take turns, and their ratio.

    With the name "search", it prints the mean time of that alone, with a new seed in each round.
    """
    ours = []
    theirs = []
    with TemporaryDirectory() as our_folder, TemporaryDirectory() as their_folder:
        for seed in range(ROUNDS):
            arguments = [str(seed)] if names else []
            ours.append(times_in(Path(__file__).parents[1], our_folder, arguments))
            theirs.append(times_in(other, their_folder, arguments))
    average = mean if names else median
    print("this (s)  other (s)  ratio")
    for name in ours[0]:
        new = average(times[name] for times in ours)
        old = average(times[name] for times in theirs)
        print(f"{new:8.3f} {old:10.3f} {new / old:6.2f}  {name}")


if __name__ == "__main__":
    print(json.dumps(time_a_search(int(sys.argv[1])) if sys.argv[1:] else time_one_round()))
