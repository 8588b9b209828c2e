"""The noise at which a deep tree forgets its class."""

import rhm_theory as rhm
from rhm_cli.output import facts
from rhm_cli.predictions import Part
from rhm_theory.grammars.sources import Source


def critical_strengths(source: Source, noises: list[str], seed: int) -> Part:
    found = {x.strip().lower(): rhm.critical_noise(source, noise=x, seed=seed) for x in noises}
    lines = {name: f"{x:.2f}" if x else "0: any noise is enough" for name, x in found.items()}
    title = "\nA very deep tree forgets its class above this strength (approximate, to about 0.01):"
    return Part({"critical_noise": found}, [title, facts(lines)])
