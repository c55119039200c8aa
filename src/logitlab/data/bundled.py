"""The data sets that need no file of the user's."""

import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd

from ..base import limits
from ..base.errors import LogitlabError

CHURN_URL = (
    "https://raw.githubusercontent.com/Clairewangui/Building-a-logistic-Regression-Model/"
    "a65e89fc8b17ebc5fe6a44f2eb12c217134cb0ee/data_regression.csv"
)
CHURN_SHA256 = "089386c2821978afcb4fb5b219fdf8968801cae1af2a66d9ccffd49148f48e55"

# The true log odds of churn_simulated; every other column has no effect.
SIMULATED_INTERCEPT = -4.42
SIMULATED_COEFFICIENTS = {
    "weekly_mins_watched": 0.004,
    "minimum_daily_mins": 0.07,
    "videos_watched": -0.08,
    "customer_support_calls": 0.5,
    "multi_screen": 2.0,  # if yes
    "mail_subscribed": -0.8,  # if yes
}


def bundled_source(name: str, rows: int | None) -> Path | pd.DataFrame:
    if name == "iris":
        from sklearn.datasets import load_iris

        iris = load_iris()
        names = [name.removesuffix(" (cm)").replace(" ", "_") for name in iris.feature_names]
        return pd.DataFrame(iris.data, columns=names).assign(species=iris.target_names[iris.target])
    if name == "blobs":
        from sklearn.datasets import make_blobs

        points, blobs = make_blobs([200, 200], random_state=2)
        return pd.DataFrame(points, columns=["x1", "x2"]).assign(blob=blobs)
    if name == "churn":
        return fetch_churn(CHURN_URL, CHURN_SHA256)
    if name == "churn_simulated":
        return simulate_churn(rows or 2000)
    return Path(__file__).with_name("bundled_data") / f"{name}.csv"


def fetch_churn(url: str, sha256: str) -> Path:
    import pooch

    folder = Path(os.environ.get("LOGITLAB_DATA") or pooch.os_cache("logitlab")).expanduser()
    path = folder / "data_regression.csv"
    if path.exists():
        if pooch.file_hash(path) != sha256:  # pooch would overwrite what may be the user's edit
            raise LogitlabError(
                f"{path} is not the published churn file. Move it away to download that again, "
                f"or train on it with dataset=file."
            )
        return path
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        pooch.retrieve(url, sha256, path.name, folder, downloader=pooch.HTTPDownloader(timeout=4))
    except (OSError, ValueError) as error:
        raise LogitlabError(
            f"Could not download churn ({type(error).__name__}). Save {url} as {path}, "
            "or use dataset=churn_simulated."
        ) from None
    return path


def simulate_churn(rows: int) -> pd.DataFrame:
    limits.check_memory(200 * rows, f"dataset.rows={rows}")
    rng = np.random.default_rng(0)

    def normal(mean: float, spread: float, digits: int, low: float = 0) -> np.ndarray:
        return rng.normal(mean, spread, rows).clip(low).round(digits)

    def choice(first: str, second: str, share: float) -> pd.Categorical:
        return pd.Categorical.from_codes((rng.random(rows) < share).astype(int), [first, second])

    weekly = normal(270, 80, 2)
    frame = pd.DataFrame(
        {
            "year": 2015,
            "customer_id": 100_000 + np.arange(rows),
            "phone_no": 3_000_000 + rng.permutation(rows),
            "gender": choice("Female", "Male", 0.53),
            "age": normal(39, 10, 0, low=18),
            "no_of_days_subscribed": normal(100, 40, 0, low=1),
            "multi_screen": choice("no", "yes", 0.1),
            "mail_subscribed": choice("no", "yes", 0.28),
            "weekly_mins_watched": weekly,
            "minimum_daily_mins": normal(10.2, 2.8, 1),
            "maximum_daily_mins": (weekly * 0.1133 + rng.normal(0, 3, rows)).clip(0).round(2),
            "weekly_max_night_mins": normal(100, 20, 0),
            "videos_watched": rng.poisson(4.5, rows),
            "maximum_days_inactive": normal(3.25, 0.8, 0),
            "customer_support_calls": rng.poisson(1.55, rows),
        }
    )
    log_odds = SIMULATED_INTERCEPT + sum(
        coefficient * (frame[name] == "yes" if frame[name].dtype == "category" else frame[name])
        for name, coefficient in SIMULATED_COEFFICIENTS.items()
    )
    frame["churn"] = (rng.logistic(size=rows) < log_odds).astype(float)
    for name, share in (("gender", 0.012), ("maximum_days_inactive", 0.014), ("churn", 0.0175)):
        frame[name] = frame[name].mask(rng.random(rows) < share)
    return frame
