from functools import partial
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

import rhm_theory as rhm
from paper_figures import generation
from paper_figures.gallery import committed_tables
from rivals import verdicts_of

verdicts = partial(verdicts_of, generation)


def first_level(table):
    return table.groupby(["seed", "P"])["validity"].transform("first")


def compounding(table):
    """All nodes err independently and equally often."""
    nodes = table.groupby(["seed", "P"])["nodes"]
    return first_level(table) ** (nodes.cumsum() / nodes.transform("first"))


def test_the_committed_table_bears_out_the_claim():
    assert verdicts() == ["holds", "undecided"]


def test_the_masked_sizes_are_those_of_the_text():
    sizes = generation.sizes_by_level(committed_tables(generation)["generation_masked"])
    text = Path(generation.__file__).with_suffix(".md").read_text("utf-8")
    second, third = gmean(sizes[[2, 3]])
    assert f"{second:,.0f} and {third:,.0f}" in text


def test_levels_that_come_together_or_only_compound_fail():
    assert verdicts(validity=first_level)[0] == "not supported"
    assert verdicts(validity=compounding)[0] == "not supported"


def test_masked_sizes_tell_the_law_from_that_of_token_pairs():
    def verdict(learnt_at):
        rows = []
        for seed in range(3):
            for P in (2**k for k in range(4, 16)):
                validity = 1
                for level, nodes in enumerate([4, 2, 1], 1):
                    progress = 1 / (1 + learnt_at[level - 1] * (1 + seed / 100) / P)
                    validity *= (0.375 + 0.625 * progress) ** nodes
                    rows.append([seed, P, level, nodes, 0.375, validity])
        masked = pd.DataFrame(rows, columns=["seed", "P", "level", "nodes", "chance", "validity"])
        return generation.compare(committed_tables(generation)["generation"], masked)[1].verdict

    assert verdict([38, 346, 1037]) == "holds"
    assert verdict([38, 346, 3110]) == "not supported"


def test_a_tiny_run_records_each_level(tiny):
    model = rhm.Model(v=4, m=2, L=2)
    sizes = {"MODEL": model, "MASKED_MODEL": model, "INPUTS": 128, "SIZES": [2], "SEEDS": [0]}
    table = tiny(generation, **sizes)["generation"]
    last = table.query("P == 128")
    assert last[["level", "nodes", "chance"]].to_numpy().tolist() == [[1, 2, 0.5], [2, 1, 0.5]]
    assert last["validity"].is_monotonic_decreasing
