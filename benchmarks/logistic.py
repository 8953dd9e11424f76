"""Floors from a logistic model: given the whole input, and given a score and several groups."""

import subprocess
import sys
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import expit, logit
from scipy.stats import chi2
from sklearn.linear_model import LogisticRegression

import surefloor as sf
from benchmarks.common import (
    DATA,
    NO_DATA,
    in_a_new_process,
    in_parallel,
    peak_bytes,
    read,
    scores_of,
    section,
    share,
    table,
    timed,
)
from surefloor.certificate import fit_of

SIZES = ((5, 2_000, 5), (20, 10_000, 5), (20, 100_000, 3), (100, 400_000, 1))  # d, rows, seeds
NOISE = {1: "noisy", 8: "little noise", 1e9: "no noise"}  # by the slope of the log-odds
COMMANDS = ((3_000, 8), (19_999, 1), (19_999, 8), (100_000, 8), (100_000, 1e9))
GROUPS = ["sex", "race", "age"]


def _gaussians(rows, width, rng):
    X = rng.normal(size=(rows, width))
    X[:, 0] += rng.choice([-2, 2], rows)
    return X, rng.random(rows) < expit(4 * X[:, 0])


def _scheffe(X, y, new):
    """Whether Scheffé's band, which is only asymptotic, would accept each new row."""
    model = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(X, y)
    chance = model.predict_proba(X)[:, 1]
    rows, points = (np.insert(part, 0, 1, axis=1) for part in (X, new))
    covariance = np.linalg.inv(rows.T * (chance * (1 - chance)) @ rows)
    reach = np.sqrt(chi2.ppf(0.95, rows.shape[1]) * np.sum(points @ covariance * points, axis=1))
    return np.abs(model.decision_function(new)) - reach >= logit(0.95)


def _on_gaussians(width, rows, seeds):
    sf.certify(*_gaussians(500, 2, np.random.default_rng(0)), sf.Logistic())  # imports
    results = []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        X, y = _gaussians(rows, width, rng)
        cert, fitting = timed(sf.certify, X, y, sf.Logistic())
        memory = peak_bytes()
        bound = fit_of(cert).facts()["bound"]
        new, _ = _gaussians(2_000 if bound == "exact" else 100_000, width, rng)
        accepted, scoring = timed(cert.accept, new)
        results.append([accepted.mean(), _scheffe(X, y, new).mean(), fitting, len(new) / scoring])
    accepted, scheffe, fitting, rate = np.mean(results, axis=0)
    return [
        bound,
        width,
        f"{rows:,}",
        share(accepted),
        share(scheffe),
        f"{fitting:.1f} s",
        f"{memory / 2**30:.1f} GiB",
        f"{rate:,.0f}",
    ]


def _command(rows, slope):
    """The whole command on ten columns, where the first gives log-odds with this slope."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 10))
    frame = pl.DataFrame(X).with_columns(y=rng.random(rows) < expit(slope * X[:, 0]))
    with TemporaryDirectory() as folder:
        frame.write_csv(f"{folder}/rows.csv")
        words = ["fit", "rows.csv", "--label", "y", "--features", ",".join(frame.columns[:-1])]
        command = [sys.executable, "-m", "surefloor", *words, "--logistic", "-o", "model.sfc"]
        _, seconds = timed(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        cert = sf.load(f"{folder}/model.sfc")
    facts = fit_of(cert).facts()
    stated = facts["rough_rows_scored_a_second"]
    new = X[: max(stated // 2, 50)] if stated else X
    rate = len(new) / timed(cert.floor, new)[1]
    speeds = [f"{rate:,.0f}", f"{stated:,}" if stated else "–"]
    return [NOISE[slope], facts["bound"], f"{rows:,}", f"{seconds:.1f} s", *speeds]


def _verdict(name):
    rows = read(name)
    if name == "nfl_elo":
        X, features = logit(rows["p_1"].to_numpy()), "the log-odds of Elo"
    else:
        X, features = rows.drop("label"), "as they stand"
    try:
        sf.certify(X, rows["label"], sf.Logistic())
    except sf.AssumptionRefuted:
        return [name, features, "refuted"]
    return [name, features, "not refuted"]


def _on_adult(count, combine, seed):
    rows = read("adult_boosted")
    rows = rows[np.random.default_rng(seed).permutation(len(rows))]
    labelled, new = rows[:count], rows[20_000:]
    cert = sf.certify_scores(*scores_of(labelled), by=labelled[GROUPS], combine=combine, target=0.9)
    score, correct = scores_of(new)
    accepted = cert.accept(score, by=new[GROUPS])
    others = (new["race"] != "White").to_numpy()
    return accepted.mean(), accepted[others].mean(), correct[accepted].mean()


def _adult_row(count, combine):
    results = in_parallel(_on_adult, [(count, combine, seed) for seed in range(3)])
    return [f"`{combine}`", f"{count:,}", *map(share, np.mean(results, axis=0))]


def run():
    gaussians = section(
        "Gaussians in d dimensions",
        "The first coordinate is N(±2, 1), the others are standard normal, and η = expit(4x₁). At "
        "target 0.95 the truth allows 90%. Scheffé's band holds only as the rows grow without end, "
        "so it is the limit to tune toward. Means of 5, 5, 3 and 1 samples; memory is the peak of "
        "the process, with the data.",
        table(
            ["bound", "d", "rows", "accepted", "Scheffé", "fit", "memory", "rows scored a second"],
            [in_a_new_process(_on_gaussians, *size) for size in SIZES],
        ),
    )
    commands = section(
        "The command, on ten columns",
        "`surefloor fit --logistic` on a CSV file, with its start-up. The last column is the "
        "speed that the certificate states, if it is solved exactly.",
        table(
            ["labels", "bound", "rows", "fit", "rows scored a second", "stated"],
            [_command(*case) for case in COMMANDS],
            2,
        ),
    )
    if not DATA.is_dir():
        return "\n\n".join([gaussians, commands, NO_DATA])
    verdicts = in_parallel(_verdict, [("banana",), ("skin",), ("nfl_elo",)])
    refutation = section("Refutation", table(["data", "features", "`Logistic`"], verdicts, 3))
    adult = section(
        "Sex, race and age at once",
        "adult_boosted at target 0.9, with 50 combinations of groups. Means of three shuffles; "
        "the rows after the first 20,000 are scored.",
        table(
            ["combine", "labels", "accepted", "accepted, race not White", "accuracy of accepted"],
            [_adult_row(n, combine) for n in (5_000, 20_000) for combine in ("cells", "additive")],
        ),
    )
    return "\n\n".join([gaussians, commands, refutation, adult])
