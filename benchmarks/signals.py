"""What the input adds to a model's score, and what that costs.

MCGrad is compared if it is installed, and the example on texts is run if sentence-transformers is.
"""

import logging
import subprocess
import sys
import tempfile
import warnings
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import surefloor as sf
from benchmarks.common import (
    DATA,
    NO_DATA,
    ROOT,
    in_a_new_process,
    in_parallel,
    mean_of_known,
    peak_bytes,
    read,
    section,
    share,
    table,
    timed,
    weakest,
)

SEEDS = range(3)
HALVES = range(5)
EMBEDDED = {"banking77": 0.95, "clinc150": 0.95, "mmlu_llama3": 0.9}  # with their targets
WEAKEST = 200
MODELS = {
    "logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression(max_iter=300)),
    "forest": lambda: RandomForestClassifier(50, random_state=0),
}
WRAPPERS = {
    "score": lambda model, seed: sf.CertifiedClassifier(model, signals=False, random_state=seed),
    "trust score": lambda model, seed: _ByTrust(model),
    "**score and signals**": lambda model, seed: sf.CertifiedClassifier(model, random_state=seed),
}


def _data(name):
    """Features, labels, and the rows of the classes that the model may see."""
    frame = read(name)
    y = frame["label"].to_numpy()
    frame = frame.drop("label", "split", strict=False)
    text = [column for column, kind in frame.schema.items() if kind == pl.String]
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), text), remainder="passthrough"
    )
    X = encoder.fit_transform(frame.with_columns(pl.col(text).fill_null("?")).to_pandas())
    known = y.astype(int) < 8 if name == "pendigits" else np.ones(len(y), dtype=bool)
    return np.asarray(X, dtype=float), y, known


class _ByTrust:
    """Floors on the trust score alone, in place of the model's score."""

    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.reference_ = X[: len(X) // 2], y[: len(X) // 2]
        self.predict = self.model.fit(*self.reference_).predict
        self.scaler_ = StandardScaler().fit(self.reference_[0])
        y = y[len(X) // 2 :]
        X = X[len(X) // 2 :]
        self.certificate_ = sf.certify_scores(self._trust(X), self.predict(X) == y)
        return self

    def _trust(self, X):
        reference = self.scaler_.transform(self.reference_[0]), self.reference_[1]
        trust = sf.trust_score(self.scaler_.transform(X), self.predict(X), reference=reference)
        return trust.clip(0, 1e9)

    def accept(self, X):
        return self.certificate_.floor(self._trust(X)) >= 0.95


def _outcome(wrapper, X, y, known, seed):
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(known))
    fit, new = np.split(rows, [len(rows) * 4 // 5])
    wrapper.fit(X[fit], y[fit])
    accepted = wrapper.accept(X[new])
    right = (wrapper.predict(X[new]) == y[new])[accepted].mean() if accepted.any() else np.nan
    return accepted.mean(), right, np.nan if known.all() else wrapper.accept(X[~known]).mean()


def _row(name, model):
    X, y, known = _data(name)
    cells = []
    for wrap in WRAPPERS.values():
        results = [_outcome(wrap(MODELS[model](), seed), X, y, known, seed) for seed in SEEDS]
        shares = [share(value) for value in mean_of_known(results)]
        cells.append("; ".join(shares[:2] if known.all() else shares))
    return [name, model, *cells]


def _cost(classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=110_000)
    X = rng.standard_normal((len(y), 768), np.float32)
    X += rng.standard_normal((classes, 768), np.float32)[y]
    given = {"predictions": y[:5000], "features": X[:5000]}
    score = rng.random(5000)
    reference = (X[10_000:], y[10_000:])
    cert, fit = timed(
        sf.certify_scores, score, rng.random(5000) < score, reference=reference, **given
    )
    new = slice(5000, 7000)
    seconds = timed(cert.floor, score[:2000], predictions=y[new], features=X[new])[1]
    return [f"{classes:,}", f"{fit:.1f} s", f"{2000 / seconds:,.0f}"]


def _by_floors(fit, new, target, features=None, labels=False):
    """Which new rows are accepted, and the ranking by which the weakest of them are found."""

    def given(rows):
        columns = {"predictions": rows.get_column("prediction", default=None)}
        return columns | {"features": features and rows[features].to_numpy()}

    y = fit["label"] if labels else None
    cert = sf.certify_scores(fit["score"], fit["correct"], target=target, y=y, **given(fit))
    rank = cert._fit.assess(cert._fit.query(new["score"], **given(new))).score  # noqa: SLF001
    return cert.accept(new["score"], **given(new)), rank


def _by_mcgrad(fit, new, target):
    """Accept where its recalibrated chance reaches the target. It promises nothing."""
    import pandas as pd
    from mcgrad.methods import MCGrad

    logging.disable(logging.WARNING)

    def log_odds(rows):
        return logit(rows["score"].to_numpy().astype(float).clip(1e-7, 1 - 1e-7))[:, None]

    # It corrects a chance for the features, so give it a calibrated one to start from.
    platt = LogisticRegression().fit(log_odds(fit), fit["correct"])

    def frame(rows):
        columns = pd.DataFrame(rows["embedding"].to_numpy()).add_prefix("e")
        columns["score"] = platt.predict_proba(log_odds(rows))[:, 1]
        if "prediction" in rows.columns:
            columns["class"] = rows["prediction"].to_list()
        return columns

    training = frame(fit)
    features = {
        "numerical_feature_column_names": [name for name in training if name.startswith("e")],
        "categorical_feature_column_names": [name for name in training if name == "class"],
    }
    training["correct"] = fit["correct"].to_numpy().astype(int)
    model = MCGrad()
    model.fit(training, prediction_column_name="score", label_column_name="correct", **features)
    chance = model.predict(frame(new), prediction_column_name="score", **features)
    return chance >= target, chance


OPINIONS = {
    "score alone": _by_floors,
    "**embeddings, true labels**": lambda *rows: _by_floors(*rows, "embedding", labels=True),
    "**embeddings, verdicts**": lambda *rows: _by_floors(*rows, "embedding"),
    "noise as features": lambda *rows: _by_floors(*rows, "noise"),
    "MCGrad with a threshold (no guarantee)": _by_mcgrad,
}


def _embedded(name):
    rows = read(name)
    embeddings = np.load(DATA / f"{name}.npy").astype(np.float32)
    noise = np.random.default_rng(0).standard_normal(embeddings.shape, np.float32)
    right = pl.col("label") == pl.col("prediction") if "label" in rows.columns else "correct"
    rows = rows.with_columns(correct=right, embedding=embeddings, noise=noise)
    return rows.cast({"correct": pl.Boolean})


def _opinion_row(name, method, seeds=HALVES):
    rows = _embedded(name)
    unseen = np.zeros(len(rows), bool)
    if "label" in rows.columns:
        unseen = ~np.isin(rows["label"].to_numpy(), rows["prediction"].unique().to_numpy())
    results = []
    for seed in seeds:
        fit, new = np.split(np.random.default_rng(seed).permutation(len(rows)), [len(rows) // 2])
        accepted, rank = OPINIONS[method](rows[fit], rows[new], EMBEDDED[name])
        right = rows["correct"].to_numpy()[new]
        results.append(
            [
                accepted.mean(),
                1 - right[accepted].mean() if accepted.any() else np.nan,
                weakest(rank, right, accepted, WEAKEST),
                accepted[unseen[new]].mean() if unseen.any() else np.nan,
            ]
        )
    return [name, EMBEDDED[name], method, *map(share, mean_of_known(results))]


def _opinions():
    methods = [method for method in OPINIONS if find_spec("mcgrad") or "MCGrad" not in method]
    tasks = [
        (name, method)
        for name, method in product(EMBEDDED, methods)
        if "label" in read(name).columns or "true labels" not in method
    ]
    measures = ["accepted", "errors", f"right, weakest {WEAKEST}", "unseen classes accepted"]
    return section(
        "A second opinion from embeddings",
        f"Half of the rows are labelled and the others are scored, over {len(HALVES)} seeds. The "
        "embeddings are those of all-MiniLM-L6-v2. The errors and the weakest rows are among the "
        "scored rows that were accepted.",
        table(["data", "target", "floors on", *measures], in_parallel(_opinion_row, tasks), 3),
    )


def _opinion_cost(classes, rows=100_000):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    X = rng.standard_normal((classes, 768), np.float32)[y]
    X += rng.standard_normal(X.shape, np.float32)
    predictions = np.where(rng.random(rows) < 0.8, y, rng.integers(classes, size=rows))
    score = rng.random(rows)
    given = {"predictions": predictions, "features": X}
    cert, fit = timed(sf.certify_scores, score, predictions == y, y=y, **given)
    peak = peak_bytes()
    assert cert._fit.parts[0].opinion is not None, "the score alone would be timed"  # noqa: SLF001
    seconds = timed(cert.floor, score, **given)[1]
    return [f"{classes:,}", f"{fit:.1f} s", f"{peak / 1e9:.1f} GB", f"{rows / seconds:,.0f}"]


def _from_texts():
    if not find_spec("sentence_transformers"):
        return "Skipped: the example on texts needs `surefloor[text]`."
    command = [sys.executable, ROOT / "examples" / "extra" / "support_tickets.py"]
    with tempfile.TemporaryDirectory() as folder:
        _, seconds = timed(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        decisions = pl.read_csv(Path(folder) / "decisions.csv")
    accepted = decisions.filter(pl.col("decision") == "accept")
    right = (accepted["team"] == accepted["routed_to"]).mean()
    return (
        f"[The example on texts](../examples/extra/support_tickets.py) takes {seconds:.0f} s, and "
        f"accepts {len(accepted) / len(decisions):.1%} of its made-up tickets, {right:.1%} right."
    )


def _costs():
    distances = section(
        "The cost of distance signals",
        "768 dimensions, 100,000 training rows and 5,000 labelled rows.",
        table(["classes", "fit", "rows scored a second"], map(_cost, (10, 1000)), 0),
    )
    rows = [in_a_new_process(_opinion_cost, classes) for classes in (10, 100, 1000)]
    opinion = section(
        "The cost of a second opinion",
        "768 dimensions and 100,000 labelled rows. The peak of memory includes the rows.",
        table(["classes", "fit", "memory", "rows scored a second"], rows, 0),
        _from_texts(),
    )
    return f"{distances}\n\n{opinion}"


def run():
    with warnings.catch_warnings(action="ignore"):
        costs = _costs()
    if not DATA.is_dir():
        return f"{NO_DATA}\n\n{costs}"
    rows = in_parallel(_row, product(("letter", "pendigits", "adult"), MODELS))
    gain = section(
        "With and without distance signals",
        f"`CertifiedClassifier` at target 0.95 gets 80% of the rows and scores the rest, over "
        f"{len(SEEDS)} seeds. On pendigits it sees only the digits 0 to 7; 8 and 9 are the unseen "
        "classes. adult's text columns are one-hot encoded. Where distance tells nothing that the "
        "score does not, the outlier gate and the second candidate cost a little. Each cell has "
        "the share accepted; their accuracy; and the share of any unseen classes accepted.",
        table(["data", "model", *WRAPPERS], rows, 2),
    )
    return f"{_opinions()}\n\n{gain}\n\n{costs}"
