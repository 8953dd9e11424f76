"""Floors from a model's score, on public model outputs."""

import warnings
from unittest.mock import patch

import numpy as np

import surefloor as sf
from benchmarks.baselines import all_pairs_band, subgroup_selection
from benchmarks.common import (
    DATA,
    MODEL_OUTPUTS,
    NO_DATA,
    SEEDS,
    halves,
    in_parallel,
    read,
    scores_of,
    section,
    table,
)
from surefloor.scores import fitting
from surefloor.scores.evidence import bins

BAND_SETS = ("imagenet_resnet101", "cifar10_resnet110", "mnist_cleanlab", "20news_cleanlab")
TARGETS = (0.9, 0.95, 0.99)


def _accepted(fit, new, target):
    return sf.certify_scores(*fit, target=target).accept(new).mean()


def _against_all_pairs(name):
    results = []
    for seed in SEEDS:
        fit, (new, _) = halves(name, seed)
        theirs = all_pairs_band(*fit, 0.05)(new)
        ours = sf.certify_scores(*fit, target=None).floor(new).mean()
        accepted = [(_accepted(fit, new, t), (theirs >= t).mean()) for t in (0.95, 0.99)]
        results.append([(ours, theirs.mean()), *accepted])
    return [name, *(f"**{ours:.3f}** / {theirs:.3f}" for ours, theirs in np.mean(results, axis=0))]


def _against_selection(name):
    results = []
    for seed in SEEDS:
        fit, (new, _) = halves(name, seed)
        results.append(
            [
                (_accepted(fit, new, t), (new >= subgroup_selection(*fit, t, 0.05)).mean())
                for t in TARGETS
            ]
        )
    return np.mean(results, axis=0)


def _selection():
    totals = np.sum([_against_selection(name) for name in MODEL_OUTPUTS], axis=0)
    return section(
        "Against isotonic subgroup selection",
        "Subgroup selection makes the same assumption and spends all of δ on one target, so it "
        "gives no floors. This is the share that surefloor accepts divided by the share that it "
        f"does, each summed over {len(MODEL_OUTPUTS)} sets of model outputs, on the same splits.",
        table(
            [f"target {target}" for target in TARGETS],
            [[f"{ours / theirs:.3f} ×" for ours, theirs in totals]],
            text_columns=0,
        ),
    )


def _pooling_cost(name):
    score, correct = scores_of(read(name))
    means = []
    for most in (10**9, bins.MAX_BINS, 2**12):
        with patch.object(bins, "MAX_BINS", most):
            means.append(sf.certify_scores(score, correct, target=None).floor(score).mean())
    return [means[0] - mean for mean in means[1:]]


def _planner():
    results = []
    for seed in SEEDS:
        (score, correct), (new, _) = halves("imagenet_resnet101", seed)
        plan = sf.plan(score[: len(score) // 5], correct[: len(score) // 5], target=0.9)
        results.append(
            [plan.accepted_share, plan.estimates[5], _accepted((score, correct), new, 0.9)]
        )
    return section(
        "The label planner",
        "From a fifth of imagenet_resnet101's certifying half, at target 0.9, over the same seeds.",
        table(
            ["accepted with a fifth", "estimate for five times the labels", "accepted with them"],
            [[f"{value:.1%}" for value in np.mean(results, axis=0)]],
            text_columns=0,
        ),
    )


def _with_and_without_guard(name, labels):
    table = read(name)
    shares = []
    for seed in SEEDS:
        shuffled = table[np.random.default_rng(seed).permutation(len(table))]
        old = shuffled[: min(labels, len(table) // 2)]
        new = shuffled[len(table) // 2 :]
        for guard in (fitting.GUARD, fitting.Stage(None, {})):
            with patch.object(fitting, "GUARD", guard):
                cert = sf.certify_scores(*scores_of(old), predictions=old["prediction"], target=0.9)
            shares.append(cert.accept(scores_of(new)[0], predictions=new["prediction"]).mean())
    return np.reshape(shares, (-1, 2)).mean(axis=0)


def _guard_cost():
    tasks = [(name, labels) for name in MODEL_OUTPUTS for labels in (1000, 25_000)]
    guarded, plain = np.transpose(in_parallel(_with_and_without_guard, tasks))
    worst = np.argmax(plain - guarded)
    return section(
        "The cost of the guard",
        f"On {len(MODEL_OUTPUTS)} sets of model outputs, with predictions, a target of 0.9 and "
        f"both 1,000 labels and half of each set, the guard takes "
        f"{1 - guarded.sum() / plain.sum():.2%} of the accepted rows. The worst is "
        f"{tasks[worst][0]}, from {plain[worst]:.1%} to {guarded[worst]:.1%}.",
    )


def _apart_and_pooled(name, target, labels):
    table = read(name)
    shares = []
    for seed in range(10):
        shuffled = table[np.random.default_rng(seed).permutation(len(table))]
        old = shuffled[:labels]
        new = shuffled[len(table) // 2 :]
        for per_class in (None, False):
            options = {"predictions": old["prediction"], "per_class": per_class, "target": target}
            try:
                cert = sf.certify_scores(*scores_of(old), **options)
            except sf.AssumptionRefuted:
                shares.append(0.0)
                continue
            shares.append(cert.accept(scores_of(new)[0], predictions=new["prediction"]).mean())
    apart, pooled = np.reshape(shares, (-1, 2)).mean(axis=0)
    return f"{apart:.1%}; {pooled:.1%}"


def _two_classes():
    sets = {"bank_balanced": 0.8, "adult_boosted": 0.9, "acs_income": 0.9, "imdb_cleanlab": 0.9}
    rows = [
        [name, target, *(_apart_and_pooled(name, target, labels) for labels in (500, 2000))]
        for name, target in sets.items()
    ]
    tied = [halves("gpt4o_misinfo", seed) for seed in range(100)]
    with_ties = np.mean([_accepted(fit, new, 0.8) for fit, (new, _) in tied])
    return section(
        "Two classes, and ties",
        "The share accepted over ten splits: with each class proven, and then pooled.",
        table(["data", "target", "500 labels", "2,000 labels"], rows),
        f"gpt4o_misinfo has 13 distinct scores, and accepts {with_ties:.1%} from them alone at a "
        "target of 0.8 (100 half splits).",
    )


def run():
    if not DATA.is_dir():
        return NO_DATA
    with warnings.catch_warnings(action="ignore", category=sf.SurefloorWarning):
        band = section(
            "Against the all-pairs band",
            "Each set is split in half at random, with seeds 0 to 4: one half certifies at δ = "
            "0.05, and the other is scored. Each cell is **surefloor** / the all-pairs band.",
            table(
                ["data", "mean floor, no target", "accepted at 0.95", "accepted at 0.99"],
                in_parallel(_against_all_pairs, zip(BAND_SETS)),
            ),
        )
        shipped, forced = np.max([_pooling_cost(name) for name in MODEL_OUTPUTS], axis=0)
        pooling = section(
            "The cost of pooling scores into bins",
            f"A fit keeps {bins.MAX_BINS:,} bins. Against one bin for each distinct score, the "
            f"mean floor of the worst of those sets is {shipped:.5f} lower. With 4,096 bins it "
            f"would be {forced:.5f} lower.",
        )
        return "\n\n".join([band, _selection(), _guard_cost(), _two_classes(), pooling, _planner()])
