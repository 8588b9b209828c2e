"""Measure the rows that the table of `law` still lacks, and write each as it arrives.

The largest rows take hours, so the table itself is what a later call resumes from.
"""

import argparse
from pathlib import Path

import pandas as pd

from paper_figures.gallery import HERE
from rhm_simulations import write_csv
from rhm_simulations.workers.runner import Runner
from rhm_validation.claims import law

_KEY = ["series", "model"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m paper_figures.law", description=__doc__)
    parser.add_argument("--table", type=Path, default=HERE / "tables" / "law.csv")
    parser.add_argument("--store", type=Path, default=Path("results/figures"), help="result folder")
    parser.add_argument("--workers", type=int, help="default: one per core")
    parser.add_argument("--rows", type=int, nargs="*", help="which cases, from 0; default: all")
    options = parser.parse_args()
    planned = law.predictions(law.CASES)[_KEY]
    with Runner(options.store, workers=options.workers) as runner:
        for k in options.rows or planned.index:
            known = [pd.read_csv(options.table)] if options.table.exists() else []
            if known and len(known[0].merge(planned.loc[[k]])):
                continue
            row = law.measure(runner, law.Settings([law.CASES[k]]))
            write_csv(planned.merge(pd.concat([*known, row])), options.table, digits=12)
            print(row[[*_KEY, "threshold"]].to_string(header=False, index=False), flush=True)


if __name__ == "__main__":
    main()
