"""surefloor beside the tools that people use to decide which predictions to trust."""

from functools import cache

import numpy as np
from crepes import ConformalClassifier
from mapie.risk_control import BinaryClassificationController
from sklearn.isotonic import IsotonicRegression
from venn_abers import VennAbers

import surefloor as sf
from benchmarks.baselines import all_pairs_band, subgroup_selection
from benchmarks.common import (
    DATA,
    NO_DATA,
    SEEDS,
    halves,
    in_parallel,
    mean_of_known,
    section,
    share,
    table,
    weakest,
)

DELTA = 0.05
RUNS = 100
ROWS = 2000
REAL = (
    ("imagenet_resnet101", 0.9, 1000),
    ("cifar10_resnet110", 0.95, 200),
)
KNOWN = {
    "accuracy rising from 0.5 to 1": lambda score: 0.5 + score / 2,
    "accuracy of 0.89 at every score": lambda score: np.full(len(score), 0.89),
}


def _two_columns(score):
    return np.column_stack([1 - score, score]).clip(0, 1)


# Each method returns what it claims about each new row: a probability, or the target if it accepts.


def _surefloor(score, correct, new, target):
    try:
        return sf.certify_scores(score, correct, target=target, delta=DELTA).floor(new)
    except sf.AssumptionRefuted:  # a rare false alarm, after which there are no floors
        return np.zeros(len(new))


def _isotonic(score, correct, new, target):
    return IsotonicRegression(out_of_bounds="clip").fit(score, correct).predict(new)


def _venn_abers(score, correct, new, target):
    model = VennAbers()
    model.fit(_two_columns(score), correct.astype(int))
    return model.predict_proba(_two_columns(new))[1][:, 0]


def _conformal(score, correct, new, target):
    model = ConformalClassifier().fit(np.where(correct, 1 - score, score))
    sets = model.predict_set(1 - _two_columns(new), confidence=target, seed=0)
    return target * ((sets[:, 1] == 1) & (sets[:, 0] == 0))


def _risk_control(score, correct, new, target):
    ordered = np.sort(score)

    def by_rank(values):  # its thresholds are 0, 0.01, ..., which ranks spread over the rows
        return _two_columns(np.searchsorted(ordered, np.ravel(values)) / len(ordered))

    # Its default, Holm's method, finds nothing once a threshold's p-value comes out as NaN.
    control = BinaryClassificationController(
        by_rank, "precision", target, 1 - DELTA, fwer_method="bonferroni"
    )
    control.calibrate(score[:, None], correct.astype(int))
    if control.best_predict_param is None:
        return np.zeros(len(new))
    return target * control.predict(new[:, None])


def _average(score, correct, new, target):
    return target * sf.average_guarantee(score, correct, target=target, delta=DELTA).accept(new)


def _all_pairs(score, correct, new, target):
    return all_pairs_band(score, correct, DELTA)(new)


def _selection(score, correct, new, target):
    return target * (new >= subgroup_selection(score, correct, target, DELTA))


METHODS = {
    "**surefloor**": ("each row", _surefloor),
    "subgroup selection": ("each accepted row", _selection),
    "all-pairs band": ("each row", _all_pairs),
    "isotonic calibration (scikit-learn)": ("nothing", _isotonic),
    "Venn–Abers, lower end (venn-abers)": ("calibration on average", _venn_abers),
    "conformal sets (crepes)": ("coverage on average", _conformal),
    "risk control (MAPIE)": ("accuracy on average", _risk_control),
    "`sf.average_guarantee`": ("accuracy on average", _average),
}


def _hard_inputs(score):
    """Weights that shift the rows toward low scores: the lowest weighs e⁸ times the highest."""
    return np.exp(-8 * np.searchsorted(np.sort(score), score) / len(score))


def _accepted_and_right(accepted, right, weights):
    taken = weights[accepted].sum()
    return taken / weights.sum(), (weights * right)[accepted].sum() / taken if taken else np.nan


def _on_known(method, truth_name, target=0.9):
    new = np.linspace(0, 1, 501)
    accuracy = KNOWN[truth_name]
    results = []
    for rng in np.random.default_rng(0).spawn(RUNS):
        score = rng.random(ROWS)
        claim = method(score, rng.random(ROWS) < accuracy(score), new, target)
        excess = (claim - accuracy(new)).max()
        results.append([excess > 0, excess if excess > 0 else np.nan, (claim >= target).mean()])
    over, excess, accepted = mean_of_known(results)
    return [share(over, 0), "–" if np.isnan(excess) else f"{excess:.3f}", share(accepted)]


def _on_real(method, name, target, count):
    """The share accepted, their accuracy, that of the weakest, and the first two after a shift."""
    results = []
    for seed in SEEDS:
        fit, (new, right) = halves(name, seed)
        accepted = method(*fit, new, target) >= target
        plain = _accepted_and_right(accepted, right, np.ones(len(new)))
        shifted = _accepted_and_right(accepted, right, _hard_inputs(new))
        results.append([*plain, weakest(new, right, accepted, count), *shifted])
    return [share(value) for value in mean_of_known(results)]


@cache
def _every_method(measure, settings):
    """By setting, a row of a table for each method."""
    tasks = [(method, *setting) for setting in settings for _, method in METHODS.values()]
    results = iter(in_parallel(measure, tasks))
    return [[[title, *next(results)] for title in METHODS] for _ in settings]


def _known():
    return _every_method(_on_known, tuple((name,) for name in KNOWN))


def headline():
    """The README's table."""
    rows = []
    for rising, flat, real in zip(*_known(), _every_method(_on_real, REAL)[0], strict=True):
        title, accepted, _, lowest, _, _ = real
        promise, method = METHODS[title]
        if method in (_surefloor, _isotonic, _conformal, _risk_control):
            rows.append([title, promise, accepted, lowest, f"{rising[1]}; {flat[1]}"])
    header = ["method", "promises", "accepted", f"weakest {REAL[0][2]:,} right"]
    return table([*header, "fits that overestimate: rising; flat"], rows, 2)


def _simulations():
    rows = [[*rising, *flat[1:]] for rising, flat in zip(*_known(), strict=True)]
    header = ["method", "rising: fits that overestimate", "by", "accepted"]
    return section(
        "Known truth",
        f"Uniform scores, {ROWS:,} rows, target 0.9, δ = {DELTA}, {RUNS} fits. Accuracy is either "
        "rising from 0.5 to 1, or flat at 0.89. “By” is the mean of a failing fit's worst excess.",
        table([*header, "flat: fits that overestimate", "by", "accepted"], rows),
    )


def run():
    parts = [
        "Every method sees the same scores and whether each prediction was right, and accepts a "
        "row when what it says about that row reaches the target. Conformal sets accept when the "
        "set, at the target's confidence, is just “right”. MAPIE controls precision, by Bonferroni "
        "over 100 ranks. A method that only accepts is read as claiming the target for each "
        "accepted row, which is more than a method that promises an average does claim.",
        _simulations(),
    ]
    if not DATA.is_dir():
        return "\n\n".join([*parts, NO_DATA])
    results = _every_method(_on_real, REAL)
    tables = []
    for (name, target, count), rows in zip(REAL, results, strict=True):
        header = [f"{name} at {target}", "accepted", "right", f"weakest {count:,} right"]
        tables.append(table([*header, "shifted: accepted", "shifted: right"], rows))
    about = (
        "Means over five random splits in half, one half to certify and one to score. The shift "
        "reweights the scored rows by exp(−8 × rank), toward low scores, and leaves accuracy at "
        "each score unchanged."
    )
    return "\n\n".join([*parts, section("Public model outputs", about, *tables)])
