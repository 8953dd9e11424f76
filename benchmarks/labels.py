"""Chosen labels against random ones, updates with no budget, and the cost of a round trip."""

import contextlib
import tempfile
from functools import cache

import numpy as np
import polars as pl

import surefloor as sf
from benchmarks.common import (
    DATA,
    NO_DATA,
    SEEDS,
    halves,
    in_a_new_process,
    in_parallel,
    mean_of_known,
    peak_bytes,
    read,
    section,
    share,
    table,
    weakest,
)
from benchmarks.scale import command_seconds

CAMPAIGNS = (
    ("imagenet_resnet101", 0.9, 1000),
    ("imagenet_resnet101", 0.95, 1000),
    ("imagenet_resnet101", 0.95, 4000),
    ("imdb_cleanlab", 0.95, 1000),
    ("cifar10_resnet110", 0.95, 1000),
    ("llm_mmlu, gpt_4_turbo", 0.9, 400),
    ("cifar10_resnet110", 0.95, 400),
    ("llm_hellaswag, llama3_70b", 0.9, 400),
)
HEADLINE = (0, 1, 5, 6)  # among CAMPAIGNS
CAMPAIGN_SEEDS = range(40)
MULTIPLES = (1, 2, 3, 5, 10)
WEEKLY = (("imagenet_resnet101", 0.9), ("cifar10_resnet110", 0.95))
UPDATES = 25
WEAKEST = 200
CENSUS_POOL = 25_000
CENSUS_SEEDS = range(10)
RARE_RISK_SEEDS = range(150)
POOL_ROWS = 20_000_000


def _halves(name, seed):
    data, _, model = name.partition(", ")
    if not model:
        return halves(name, seed)
    rows = read(data)
    rows = rows[np.random.default_rng(seed).permutation(len(rows))]
    score = rows[f"{model}_prob"].to_numpy()
    correct = rows[f"{model}_correct"].to_numpy() == 1
    half = len(rows) // 2
    return (score[:half], correct[:half]), (score[half:], correct[half:])


def _chosen(score, correct, target, budget, seed):
    cert = sf.start(score, target=target, budget=budget, random_state=seed)
    while len(rows := cert.pick(score)):
        cert = cert.update(score[rows], correct[rows], ids=rows)
    return cert


def _campaign(name, target, budget, seed):
    (score, correct), (new, right) = _halves(name, seed)
    accepted = _chosen(score, correct, target, budget, seed).accept(new)
    random = [
        sf.certify_scores(score[:rows], correct[:rows], target=target).accept(new).mean()
        if (rows := times * budget) <= len(score)
        else np.nan
        for times in MULTIPLES
    ]
    return [accepted.mean(), weakest(new, right, accepted, WEAKEST), *random]


def _bargain(name, target, budget, seed):
    from BARGAIN import BARGAIN_P, Oracle, Proxy

    (score, correct), (new, right) = _halves(name, seed)
    asked = set()

    class Model(Proxy):
        def get_preds_and_scores(self, rows, _):
            return np.ones(len(rows)), score[rows]

    class Labeller(Oracle):
        def get_pred(self, rows, _=None):
            asked.update(rows.tolist())
            return correct[rows].astype(int)

    method = BARGAIN_P(Model(), Labeller(), delta=0.05, target=target, budget=budget, seed=seed)
    # It also returns the rows that it found right by labelling them, which set no threshold.
    trusted = list(set(method.process(np.arange(len(score)))) - asked)
    accepted = new >= score[trusted].min(initial=np.inf)
    return [accepted.mean(), weakest(new, right, accepted, WEAKEST)]


def _multiple(chosen, random):
    """How many times the labels a random sample needs for the same share, by interpolation."""
    known = ~np.isnan(random)
    times = np.array(MULTIPLES)[known]
    shares = np.maximum.accumulate(random[known])
    if chosen >= shares[-1]:
        return f"over {times[-1]} ×"
    if chosen < shares[0]:
        return "under 1 ×"
    return f"{np.exp(np.interp(chosen, shares, np.log(times))):.1f} ×"


@cache
def _means(function, cases, seeds):
    results = in_parallel(function, [(*case, seed) for case in cases for seed in seeds])
    return np.reshape(results, (len(cases), len(seeds), -1))


def _budgets():
    ours = _means(_campaign, CAMPAIGNS, CAMPAIGN_SEEDS)
    theirs = _means(_bargain, CAMPAIGNS, SEEDS)
    lines = []
    for (name, target, budget), runs, peer in zip(CAMPAIGNS, ours, theirs, strict=True):
        means = mean_of_known(runs)
        error = runs[:, 0].std(ddof=1) / np.sqrt(len(runs))
        chosen = f"{share(means[0])} ±{100 * error:.1f}; {share(means[1])}"
        random = [share(means[2]), _multiple(means[0], means[2:])]
        bargain = "; ".join(map(share, mean_of_known(peer)))
        lines.append([name, target, f"{budget:,}", chosen, *random, bargain])
    head = ["data", "target", "labels", "chosen; weakest", "random", "worth", "BARGAIN; weakest"]
    return section(
        "Choosing what to label",
        f"The share accepted of the second half, with the first as the pool; the mean of "
        f"{len(CAMPAIGN_SEEDS)} half splits, ± its standard error. “Weakest” is the accuracy of "
        f"the {WEAKEST} lowest-scored accepted rows. The random labels go to one `certify_scores`. "
        "“Worth” is how many times the labels a random sample needs to accept as much. BARGAIN "
        f"(`BARGAIN_P`, δ = 0.05, {len(SEEDS)} splits) also chooses its labels, but promises only "
        "the *average* accuracy of the pool's accepted rows.",
        table(head, lines),
        "Choosing helps least where most rows are accepted, or the budget is barely enough to "
        "prove anything.",
    )


def _weekly(name, target, seed):
    (score, correct), (new, _) = _halves(name, seed)
    every = queue = sf.start(score, target=target, random_state=seed)
    for rows in np.array_split(np.arange(len(score)), UPDATES):
        every = every.update(score[rows], correct[rows], ids=rows)
        rows = rows[~queue.accept(score[rows])]
        queue = queue.update(score[rows], correct[rows], ids=rows)
    once = sf.certify_scores(score, correct, target=target)
    shares = [cert.accept(new).mean() for cert in (once, every, queue)]
    return [*shares, queue.guarantee.rows / len(score)]


def _updates():
    means = _means(_weekly, WEEKLY, SEEDS).mean(axis=1)
    lines = [[*case, *map(share, row)] for case, row in zip(WEEKLY, means, strict=True)]
    head = ["data", "target", "one fit", "updates", "review queue only", "rows that it labels"]
    return section(
        "Updates with no budget",
        f"The first half arrives in {UPDATES} batches, and the certificate is updated after each; "
        f"the share accepted of the second half, over {len(SEEDS)} splits.",
        table(head, lines),
    )


def _census(seed):
    rows = read("acs_income")
    rows = rows[np.random.default_rng(seed).permutation(len(rows))]
    return rows[:CENSUS_POOL], rows[CENSUS_POOL:]


def _risk(seed):
    def risk_of(rows):
        score = rows["score"].to_numpy().astype(float)
        return np.where(rows["prediction"] == 1, score, 1 - score)

    pool, new = _census(seed)
    risk = risk_of(pool)
    y = pool["label"].to_numpy()
    target = {0: 0.95, 1: 0.8}
    cert = sf.start(risk, assumption=sf.Monotone(), target=target, budget=1000, random_state=seed)
    while len(rows := cert.pick(risk)):
        cert = cert.update(risk[rows], y[rows], ids=rows)
    random = (sf.certify(risk[:n], y[:n], sf.Monotone(), target=target) for n in (1000, 3000))
    return [each.accept(risk_of(new)).mean() for each in (cert, *random)]


def _retrained(seed):
    def campaign(model, seed):
        score = pool[f"{model}score"].to_numpy()
        labelled = []
        right = (pool[f"{model}prediction"] == pool["label"]).to_numpy()
        cert = sf.start(score, target=0.9, budget=1000, random_state=seed)
        while len(rows := cert.pick(score)):
            cert = cert.update(score[rows], right[rows], ids=rows)
            labelled.extend(rows)
        return labelled, cert.accept(new[f"{model}score"]).mean()

    pool, new = _census(seed)
    paid, _ = campaign("", seed)
    later = (campaign("v2_", second) for second in (seed, seed + 1000))
    return [figure for rows, accepted in later for figure in (np.isin(rows, paid).mean(), accepted)]


def _on_the_census():
    risk, reuse = (_means(job, ((),), CENSUS_SEEDS)[0].mean(axis=0) for job in (_risk, _retrained))
    seeds = [["the same", *map(share, reuse[:2])], ["another", *map(share, reuse[2:])]]
    return section(
        "A risk score, and a retrained model",
        f"acs_income with a pool of {CENSUS_POOL:,}; the share accepted of the other rows, over "
        f"{len(CENSUS_SEEDS)} splits. First as a risk score, with targets of 0.95 for label 0 and "
        "0.8 for label 1:",
        table(["1,000 chosen labels", "1,000 random", "3,000 random"], [list(map(share, risk))]),
        "Then a campaign of 1,000 labels at a target of 0.9, and another for the retrained model. "
        "Known labels give exactly the campaign that fresh ones would, so the shares accepted "
        "differ only by the luck of the seed.",
        table(["the second campaign's seed", "labels already known", "accepted"], seeds),
    )


def _rare_risk(seed):
    rng = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(-rng.normal(-3, 2.5, 20_000)))
    y = (rng.random(len(risk)) < risk).astype(int)
    cert = sf.start(risk, assumption=sf.Monotone(), target={0: 0.98, 1: 0.7}, budget=1500)
    while len(rows := cert.pick(risk)):
        cert = cert.update(risk[rows], y[rows], ids=rows)
    return cert.accept(risk).mean()


def _steadiness():
    shares = _means(_rare_risk, ((),), RARE_RISK_SEEDS).ravel()
    median = np.median(shares)
    return section(
        "How much campaigns vary",
        f"{len(shares)} campaigns of 1,500 labels on 20,000 risks of expit(N(−3, 2.5)), with "
        "targets of 0.98 for label 0 and 0.7 for label 1.",
        table(
            ["median share accepted", "least", "campaigns under half the median"],
            [[share(median), share(shares.min()), share((shares < median / 2).mean())]],
        ),
    )


def _measured(command):
    command_seconds(command.format("small"))  # imports
    return command_seconds(command.format("large")), peak_bytes()


def _cost():
    rng = np.random.default_rng(0)
    lines = []
    steps = {
        "`start`": "start {0}.parquet --score score --id id --budget 6667 -o {0}.sfc",
        "`pick` of 1,000 rows": "pick {0}.sfc {0}.parquet -o {0}.csv",
        "`update` with them": "update {0}.sfc {0}.csv",
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, rows in (("small", 10_000), ("large", POOL_ROWS)):
            pool = pl.DataFrame({"id": np.arange(rows), "score": rng.beta(5, 1, rows)})
            pool.write_parquet(f"{name}.parquet")
        for step, command in steps.items():
            for name in ("small", "large") if command.startswith("update") else ():
                rows = pl.read_csv(f"{name}.csv")
                right = rng.random(len(rows)) < rows["score"].to_numpy()
                rows.with_columns(correct=right).write_csv(f"{name}.csv")
            seconds, peak = in_a_new_process(_measured, command)
            lines.append([step, f"{seconds:.2f} s", f"{peak / 1e6:.0f} MB"])
    return section(
        "The cost of a round",
        f"On a pool of {POOL_ROWS:,} Parquet rows. Each is one command in a new process, start-up "
        "aside.",
        table(["command", "time", "peak memory"], lines),
    )


def headline():
    """The README's table."""
    lines = []
    runs = _means(_campaign, CAMPAIGNS, CAMPAIGN_SEEDS)
    for place in HEADLINE:
        name, target, budget = CAMPAIGNS[place]
        means = mean_of_known(runs[place])
        shares = share(means[2]), share(means[0])
        lines.append([name, target, f"{budget:,}", *shares, _multiple(means[0], means[2:])])
    return table(["data", "target", "labels", "random", "chosen", "worth, in random labels"], lines)


def run():
    parts = [section("Chosen labels", NO_DATA)]
    if DATA.is_dir():
        parts = [_budgets(), _updates(), _on_the_census()]
    return "\n\n".join([*parts, _steadiness(), _cost()])
