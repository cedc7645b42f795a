"""Calm and turbulent regimes in daily returns, with no look-ahead. Writes regimes.csv and regimes.png.

Every quarter the model is fitted to the days before, and each day of the quarter is then filtered
from the days up to it. Give it a CSV with the columns date and return; without one it simulates.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import tofro
import tofro.plot

FIRST_FIT, REFIT_EVERY = 500, 63


def simulate(path: str) -> str:
    truth = tofro.HMM.gaussian(
        [1, 0], [[0.99, 0.01], [0.03, 0.97]], [6e-4, -1e-3], [0.007**2, 0.02**2]
    )
    returns = truth.sample(2000, seed=1)[0][:, 0]
    pd.DataFrame({"date": pd.bdate_range("2015-01-01", periods=2000), "return": returns}).to_csv(
        path, index=False
    )
    return path


def walk_forward(returns: np.ndarray) -> np.ndarray:
    """The probability of the turbulent regime on each day, as it could have been known that evening."""
    turbulent = np.full(len(returns), np.nan)
    for today in range(FIRST_FIT, len(returns), REFIT_EVERY):
        model = tofro.HMM.fit(returns[:today], 2, "gaussian").model
        wider = model.emissions[0].covariances.argmax()
        turbulent[today : today + REFIT_EVERY] = model.filter(returns[: today + REFIT_EVERY])[
            today:, wider
        ]
    return turbulent


def main() -> None:
    days = pd.read_csv(
        sys.argv[1] if sys.argv[1:] else simulate("returns.csv"), parse_dates=["date"]
    ).sort_values("date")
    days["turbulent"] = walk_forward(days["return"].to_numpy())
    days = days.iloc[FIRST_FIT:]
    days.to_csv("regimes.csv", index=False)
    print(f"turbulent on {(days['turbulent'] > 0.5).mean():.0%} of {len(days)} days")

    names, dates = ["calm", "turbulent"], days["date"].to_numpy()
    figure, (top, bottom) = plt.subplots(2, figsize=(11, 5), sharex=True, layout="constrained")
    tofro.plot.segmentation(
        (days["turbulent"] > 0.5).astype(int), names, values=days["return"], x=dates, ax=top
    )
    top.set_ylabel("daily return")
    tofro.plot.posteriors(
        np.c_[1 - days["turbulent"], days["turbulent"]], names, x=dates, ax=bottom
    )
    figure.savefig("regimes.png")


if __name__ == "__main__":
    main()
