"""Models that are less often right at the top, and several signals for one answer."""

import numpy as np

import surefloor as sf
from benchmarks.common import (
    DATA,
    MODEL_OUTPUTS,
    NO_DATA,
    SEEDS,
    halves,
    in_parallel,
    read,
    section,
    share,
    table,
)

PEAKED = "imagenet_senet154"
UNIMODAL = (
    (PEAKED, 25_000, 0.9),
    ("imagenet_resnet101", 25_000, 0.9),
    ("imagenet_resnet101", 5000, 0.95),
    ("cifar10_resnet110", 5000, 0.95),
)
SPLITS = 20
OTHERS = ("gpt_4_turbo", "yi_34b", "mixtral", "solar")
ANSWERS = (
    ("llm_hellaswag", "llama3_70b"),
    ("llm_hellaswag", "yi_34b"),
    ("llm_mmlu", "gpt_4_turbo"),
)


def _shape_cell(name, labels, target, shape):
    results = []
    for seed in SEEDS:
        (score, correct), (new, right) = halves(name, seed)
        try:
            cert = sf.certify_scores(score[:labels], correct[:labels], target=target, shape=shape)
        except sf.AssumptionRefuted:
            continue
        top = new >= np.quantile(new, 0.88)
        results.append([cert.accept(new).mean(), cert.floor(new[top]).mean(), right[top].mean()])
    means = (f"{value:.3f}" for value in np.mean(results, axis=0))
    refuted = len(SEEDS) - len(results)
    return "; ".join(means) + (f" ({refuted} refuted)" if refuted else "")


def _shapes_row(name, labels, target):
    cells = [_shape_cell(name, labels, target, shape) for shape in ("monotone", "unimodal")]
    return [name, f"{labels:,}", target, *cells]


def _tops_lowered(name):
    """In how many splits the guard lowers the top, or the rows refute the assumption."""
    count = 0
    for seed in range(SPLITS):
        (score, correct), _ = halves(name, seed)
        try:
            reasons = sf.certify_scores(score, correct).decide(score)["reason"]
            count += (reasons == "weak top").any()
        except sf.AssumptionRefuted:
            count += 1
    return count


def _signals_row(name, model, labels):
    frame = read(name)
    its_signals = [f"{model}_{signal}" for signal in ("prob", "prompt2_prob", "logit")]
    columns = dict.fromkeys([*its_signals, *(f"{other}_prob" for other in OTHERS)])
    signals = frame.select(column for column in columns if column in frame.columns).to_numpy()
    correct, results = frame[f"{model}_correct"].to_numpy().astype(bool), []
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(len(frame))
        fit, new = order[:labels], order[3000:]
        results.append(
            [
                sf.certify_scores(scores[fit], correct[fit], target=0.9).accept(scores[new]).mean()
                for scores in (signals[:, 0], signals)
            ]
        )
    return [name, model, f"{labels:,}", signals.shape[1], *map(share, np.mean(results, axis=0))]


def several_signals():
    tasks = [(*answers, labels) for labels in (3000, 1000) for answers in ANSWERS]
    return section(
        "Several signals",
        "A language model's answers at target 0.9, over ten seeds, scoring 3,000 other rows. The "
        "signals are the model's own (its probability first, that under a second prompt, and its "
        f"logit) and the probabilities of {', '.join(OTHERS)}. The fit keeps the better of the "
        "learned ranking and the first signal.",
        table(
            ["data", "model", "labels", "signals", "its probability alone", "all signals"],
            in_parallel(_signals_row, tasks),
            2,
        ),
    )


def run():
    if not DATA.is_dir():
        return NO_DATA
    shapes = section(
        "One peak in place of a steady rise",
        "Half splits with seeds 0 to 4, without any refuted fits. Each cell has the share "
        "accepted; then the mean floor and the accuracy of the top 12% of the scored half.",
        table(
            ["data", "labels", "target", "monotone", "unimodal"], in_parallel(_shapes_row, UNIMODAL)
        ),
    )
    peaked, *others = in_parallel(_tops_lowered, zip((PEAKED, *MODEL_OUTPUTS)))
    guard = (
        "With the default shape and a target of 0.95, the guard sends top scores to review, or "
        f"the fit is refuted, in {peaked} of {SPLITS} half splits of {PEAKED}. On {len(others)} "
        f"other sets that happens in {sum(others)} of {SPLITS * len(others)}."
    )
    return "\n\n".join([shapes, guard, several_signals()])
