"""Steps a second on a CUDA device, against one CPU core."""

import numpy as np
import torch

import rhm_simulations as sim
import rhm_theory as rhm
from benchmarks.baselines import BATCH
from benchmarks.timing import medians
from rhm_simulations.learners.networks.architecture import MOMENTUM, Architecture
from rhm_simulations.learners.networks.patches import network_of
from rhm_simulations.learners.training.autograd import AutogradTrainer

_P = 160 * BATCH


def rate(model: rhm.Model, name: str, device: str, steps: int) -> float:
    """A whole run, with its data and its test, after one that warms up."""
    learner = sim.Learner(name, device=device, max_steps=steps, stop_loss=1e-30)
    spec = {"models": [model], "learners": [learner], "sizes": [_P], "grammars": 1}
    sim.train(rhm.Grammar.random(model), _P, learner=learner, max_steps=5)
    done = sim.sweep(spec, workers=0)
    return float(done.runs["steps"].sum() / done.seconds)


def rate_without_graphs(model: rhm.Model) -> float:
    shape, device = sim.Shape._of_classes(model), torch.device("cuda")
    net = Architecture.matched(shape, sim.Learner().resolved(model).width or 0, 1.0)
    module = network_of(net, 0, net.initial_weights(0)).to(device)
    optimiser = torch.optim.SGD(module.parameters(), lr=1.0, momentum=MOMENTUM, fused=True)
    trainer = AutogradTrainer(module, optimiser, shape, device, forward=module._logits)
    trainer.load(sim.sample(rhm.Grammar.random(model), _P))
    edges = np.arange(0, _P + 1, BATCH)
    return (len(edges) - 1) / medians(lambda: trainer.steps(np.arange(_P), edges, 1.0))[0]


def main() -> None:
    torch.set_num_threads(1)
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    small, large = rhm.Model(v=8, m=4, L=3), rhm.Model(v=16, m=16, L=3)
    for name, model, steps in (
        ("cnn", small, 6000),
        ("cnn", large, 400),
        ("transformer", small, 150),
    ):
        cpu, gpu = rate(model, name, "cpu", steps), rate(model, name, "cuda", 3000)
        eager = f", {rate_without_graphs(model):.0f} without graphs" if name == "cnn" else ""
        print(
            f"{name}, {model}: CPU {cpu:.0f}; GPU {gpu:.0f} ({gpu / cpu:.1f}x){eager}", flush=True
        )
