"""Whole documents, and a limit on misses, on real data."""

import warnings

import numpy as np
import polars as pl

import surefloor as sf
from benchmarks.common import DATA, HIGHLIGHTS, NO_DATA, SEEDS, read, section, share, table, weakest

TARGET = 0.9
LIMIT = 0.1
WEAKEST = 200


def _halves(count, seed):
    order = np.random.default_rng(seed).permutation(count)
    return order[: count // 2], order[count // 2 :]


def _units(fields, unit, seed):
    """For each way to decide: the share accepted, their accuracy, and that of the weakest."""
    names = fields[unit].unique(maintain_order=True)
    in_fit = pl.col(unit).is_in(names[_halves(len(names), seed)[0]].implode())
    fit = fields.filter(in_fit)
    held = fields.filter(~in_fit)
    found = fit.drop_nulls("score")
    new = held.drop_nulls("score")  # nobody sees a missed field when a unit is decided

    options = {"unit": fit[unit], "whole": True, "target": TARGET}
    whole = sf.certify_scores(fit["score"], fit["correct"], **options)
    by_field = sf.certify_scores(found["score"], found["correct"], target=TARGET)

    truth = held.group_by(unit).agg(pl.min("score"), pl.all("correct"))
    figures = []
    for accepted in (whole.accept(new["score"], unit=new[unit]), by_field.accept(new["score"])):
        decided = new.with_columns(accepted=accepted).group_by(unit).agg(pl.all("accepted"))
        units = decided.join(truth, on=unit).sort(unit)
        score, right, taken = (units[name].to_numpy() for name in ("score", "correct", "accepted"))
        accuracy = right[taken].mean() if taken.any() else np.nan
        figures.append([taken.mean(), accuracy, weakest(score, right, taken, WEAKEST)])
    return figures


def _patients(patients, seed):
    """With the limit and without: the share cleared, and the share of readmissions among them."""
    fit, new = (patients[half] for half in _halves(len(patients), seed))
    figures = []
    for max_miss in ({1: LIMIT}, None):
        cert = sf.certify(
            fit["risk"], fit["label"], sf.Monotone(), target=TARGET, max_miss=max_miss
        )
        decided = cert.decide(new["risk"])
        cleared = (decided["decision"] == "accept") & (decided["prediction"] == 0)
        figures.append([cleared.mean(), cleared.filter(new["label"] == 1).mean()])
    return figures


def _rows(names, figures):
    """Each figure's mean over the seeds, and its range."""

    def cell(values):
        values = values[~np.isnan(values)]
        if not len(values):
            return "–"
        return f"{share(values.mean())} ({share(values.min())} to {share(values.max())})"

    by_way = np.moveaxis(np.array(figures), 0, -1)
    return [[name, *map(cell, way)] for name, way in zip(names, by_way, strict=True)]


def run():
    if not DATA.is_dir():
        return NO_DATA
    fields = read("conll_fields")
    patients = read("diabetes")
    with warnings.catch_warnings(action="ignore"):
        sentences, articles = (
            _rows(
                [f"{unit}s, with `whole=True`", f"{unit}s whose fields all pass"],
                [_units(fields, unit, seed) for seed in SEEDS],
            )
            for unit in ("sentence", "document")
        )
        cleared = _rows(
            [f"`max_miss={{1: {LIMIT}}}`", "no limit"],
            [_patients(patients, seed) for seed in SEEDS],
        )
    HIGHLIGHTS["Whole sentences accepted on conll_fields, at a target of 0.9"] = sentences[0][1]
    HIGHLIGHTS["Readmissions cleared on diabetes, with a limit of 10%"] = cleared[0][2]

    splits = f"Means and ranges over {len(SEEDS)} half splits, at a target of {TARGET}."
    whole = section(
        "Whole documents",
        f"conll_fields, with each sentence or each document as a unit. {splits} The shares are of "
        "the held-out units that have a score. A unit is right only if all its entities are, and "
        "none was missed.",
        table(["units", "accepted", "right", f"weakest {WEAKEST} right"], sentences + articles),
    )
    misses = section(
        "A limit on misses",
        f"diabetes, with the risk of readmission as a risk score. {splits} A patient is cleared if "
        "accepted as not readmitted.",
        table(["fit", "patients cleared", "readmitted patients cleared"], cleared),
    )
    return f"{whole}\n\n{misses}"
