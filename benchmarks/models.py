"""Choosing among models, and chaining them."""

import numpy as np

import surefloor as sf
from benchmarks.common import (
    DATA,
    HIGHLIGHTS,
    NO_DATA,
    in_parallel,
    mean_of_known,
    read,
    scores_of,
    section,
    share,
    table,
    weakest,
)

TARGET, DELTA, WEAKEST = 0.9, 0.05, 200
CHAINS = (
    ("imagenet", ("mobilenetv3", "efficientnet_b3"), 5),
    ("llm_mmlu", ("gpt_35_turbo", "gpt_4_turbo"), 10),
    ("imagenet", ("mobilenetv3", "resnext101", "efficientnet_b3"), 5),
)
CHOICE_SEEDS = range(10)
BARGAIN_LABELS, BARGAIN_SEEDS = 1000, 2  # its time grows faster than its labels


def _halves(data, names, seed):
    if data == "imagenet":
        models = {name: scores_of(read(f"imagenet_{name}")) for name in names}
    else:
        rows = read(data)
        names = names or [name[:-5] for name in rows.columns if name.endswith("_prob")]
        models = {
            name: (rows[f"{name}_prob"].to_numpy(), rows[f"{name}_correct"].to_numpy() == 1)
            for name in names
        }
    order = np.random.default_rng(seed).permutation(len(models[names[0]][0]))
    return [
        {name: (score[part], correct[part]) for name, (score, correct) in models.items()}
        for part in np.split(order, 2)
    ]


# Each method returns a function: which new rows a model accepts, if they reach it.


def _cascade(labelled):
    chain = sf.cascade(labelled, target=TARGET).certificate

    def takes(name, new):
        decided = chain.decide({model: score for model, (score, _) in new.items()})
        return ((decided["decision"] == "accept") & (decided["model"] == name)).to_numpy()

    return takes


def _each_alone(labelled):
    alone = {name: sf.certify_scores(*pair, target=TARGET) for name, pair in labelled.items()}
    return lambda name, new: alone[name].accept(new[name][0])


def _bargain(labelled):
    reach = np.True_
    thresholds = {}
    for name, (score, correct) in labelled.items():
        reach = np.broadcast_to(reach, len(score))
        thresholds[name] = _bargain_threshold(score[reach], correct[reach], DELTA / len(labelled))
        reach = reach & (score < thresholds[name])
    return lambda name, new: new[name][0] >= thresholds[name]


def _bargain_threshold(score, correct, delta):
    from BARGAIN import BARGAIN_P, Oracle, Proxy

    asked = set()

    class Model(Proxy):
        def get_preds_and_scores(self, rows, _):
            return np.ones(len(rows)), score[rows]

    class Labeller(Oracle):
        def get_pred(self, rows, _=None):
            asked.update(rows.tolist())
            return correct[rows].astype(int)

    budget = min(len(score), BARGAIN_LABELS)
    method = BARGAIN_P(Model(), Labeller(), delta=delta, target=TARGET, budget=budget)
    # It also returns the rows that it found right by labelling them, which set no threshold.
    trusted = list(set(method.process(np.arange(len(score)))) - asked)
    return score[trusted].min(initial=np.inf)


METHODS = {"`cascade`": _cascade, "each certified alone": _each_alone, "BARGAIN": _bargain}


def _chain(data, names, method, seed):
    labelled, new = _halves(data, names, seed)
    takes = METHODS[method](labelled)
    reach = np.True_
    shares = []
    weakests = []
    for name, (score, correct) in new.items():
        taken = reach & takes(name, new)
        shares.append(taken.mean())
        weakests.append(weakest(score, correct, taken, WEAKEST))
        reach = reach & ~taken
    alone = sf.certify_scores(*labelled[names[-1]], target=TARGET).accept(score).mean()
    return [shares[0], sum(shares), alone, weakests[0], weakests[1], weakests[-1]]


def _choice(seed):
    labelled, new = _halves("llm_mmlu", None, seed)
    result = sf.compare(labelled, target=TARGET)
    score, correct = new[result.best]
    accepted = result.certificates[result.best].accept(score)
    known = sf.certify_scores(*labelled["gpt_4_turbo"], target=TARGET).accept(new["gpt_4_turbo"][0])
    return [accepted.mean(), weakest(score, correct, accepted, WEAKEST), known.mean()]


def run():
    if not DATA.is_dir():
        return NO_DATA
    cases = [
        (data, names, BARGAIN_SEEDS if method == "BARGAIN" else seeds, method)
        for data, names, seeds in CHAINS
        for method in METHODS
    ]
    tasks = [(data, names, m, seed) for data, names, seeds, m in cases for seed in range(seeds)]
    results = iter(in_parallel(_chain, tasks))
    rows = []
    for data, names, seeds, method in cases:
        *means, third = map(share, mean_of_known([next(results) for _ in range(seeds)]))
        rows.append([f"{data}: {', '.join(names)}", method, *means, third if names[2:] else ""])
    HIGHLIGHTS[f"A cascade of two ImageNet models at target {TARGET}"] = (
        f"accepts {rows[0][3]}; the cheap model takes {rows[0][2]}"
    )
    heads = ["first stage", "all stages", "last model alone", "weakest, stage 1", "2", "3"]
    cascades = section(
        "Cascades",
        f"Half splits at target {TARGET} and δ = {DELTA}: means of 5 seeds on ImageNet, and of 10 "
        "on MMLU. Shares are of all scored rows. “Weakest” is the accuracy of a stage's "
        f"{WEAKEST} lowest-scored accepted rows. Certifying each model alone promises nothing for "
        "the later stages. BARGAIN (`BARGAIN_P`) sets each stage's threshold on the rows that "
        f"reach it, with an equal share of δ and {BARGAIN_LABELS:,} labels of its choice "
        f"({BARGAIN_SEEDS} seeds). It promises only an average.",
        table(["models", "method", *heads], rows, 2),
    )
    means = mean_of_known(in_parallel(_choice, [(seed,) for seed in CHOICE_SEEDS]))
    choice = section(
        "Choosing a model",
        "`compare` on the 16 models and prompts of llm_mmlu, from 3,000 labels at target "
        f"{TARGET}; the other 3,000 rows are scored. Means of {len(CHOICE_SEEDS)} half splits.",
        table(["accepted", "weakest", "gpt_4_turbo, chosen beforehand"], [map(share, means)], 0),
    )
    return f"{cascades}\n\n{choice}"
