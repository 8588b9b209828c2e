"""How well each law predicts the trained CNN, over the models of the committed tables.

It prints the standard deviation of ln(threshold / law), which leaves each law one free factor.
"""

import numpy as np
import pandas as pd

from paper_figures.calibrate import calibration_table
from paper_figures.gallery import committed_table

_OTHERS = ("prefactor", "classes", "weight_sharing", "architectures")


def scatter(models: pd.DataFrame) -> pd.DataFrame:
    """A row for all the models, and one for each depth. Every model needs a threshold."""
    entries = (models["n_classes"] - 1) * models["s"] ** (models["L"] - 1)
    laws = {
        "exact P*": models["p_star"],
        "n_c m^L": models["p_star_asymptotic"],
        "P_pooled": (models["p_star"] + 1) * np.sqrt(2 / entries),
    }
    logs = pd.DataFrame({name: np.log(models["threshold"] / x) for name, x in laws.items()})
    parts = {"all": logs, "L ≥ 3": logs[models["L"] > 2]}
    parts |= {f"L = {L}": rows for L, rows in logs.groupby(models["L"])}
    rows = {name: {"models": len(x), **x.std(skipna=False)} for name, x in parts.items()}
    return pd.DataFrame.from_dict(rows, orient="index")


def main() -> None:
    forecast = pd.concat([calibration_table(), committed_table("forecast")])
    claims = pd.concat(map(committed_table, _OTHERS)).fillna({"protocol": "quick"})
    everything = pd.concat([forecast, claims.query("learner == 'cnn' and protocol == 'quick'")])
    for title, models in (
        ("The models that calibrate and test the forecast", forecast),
        (f"Those, and the models of {', '.join(_OTHERS)}", everything),
    ):
        table = scatter(models.drop_duplicates("model", ignore_index=True))
        print(f"{title}:\n{table.to_string(float_format='%.2f')}\n")


if __name__ == "__main__":
    main()
