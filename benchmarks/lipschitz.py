"""Lipschitz floors: tightness beside Algorithm 1, skin colours, speed and memory."""

import warnings

import numpy as np

import surefloor as sf
from benchmarks.common import DATA, NO_DATA, in_a_new_process, peak_bytes, read, timed
from surefloor.certificate import Settings
from surefloor.certificate.assumption import fit_under
from surefloor.data.batches import Stream
from surefloor.data.kernels import thread_count
from surefloor.data.rows import LabelledRows
from surefloor.research.distributions import gaussians, ramp, sheet, wave

SEEDS, FRESH = 5, 20_000
CELLS_AN_AXIS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32)
SKIN_ROWS, SKIN_TARGET = 200_000, 0.9
ROWS, BATCH = 10**6, 100_000
WAVE = sf.Lipschitz(0.96 * np.pi)
TASKS = [
    ("ramp", ramp(), sf.Lipschitz(3), "3", 10**4),
    ("wave", wave(), WAVE, "0.96π", 10**4),
    ("wave", wave(), WAVE, "0.96π", 10**5),
    ("sheet", sheet(), WAVE, "0.96π", 10**4),
    ("gaussians", gaussians(), sf.Lipschitz(4, scale="log-odds"), "4, log-odds", 10**5),
]


def _algorithm_1(X, y, fresh, likeliest, assumption):
    """The mean floor for each cell size, with the points scaled into the unit cube."""
    both = np.concatenate([X, fresh])
    low, side = both.min(axis=0), np.ptp(both, axis=0).max()
    constant = assumption.constant * side / (4 if assumption.scale == "log-odds" else 1)
    floors = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.SurefloorWarning)  # that every floor is 0
        for cells in CELLS_AN_AXIS:
            if constant * np.sqrt(X.shape[1]) / cells >= 1:  # a cell's size alone costs everything
                floors.append(0.0)
                continue
            cert = sf.certify((X - low) / side, y, sf.Grid(constant, cell_side=1 / cells))
            floors.append(cert.floor((fresh - low) / side, predictions=likeliest).mean())
    return floors


def _tightness(name, distribution, assumption, constant, rows):
    ours, theirs, truths, too_high = [], [], [], 0
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        (X, y), fresh = distribution.sample(rows, rng), distribution.sample(FRESH, rng)[0]
        truth = distribution.probabilities(fresh)
        likeliest = truth.argmax(axis=1)
        floors = sf.certify(X, y, assumption, random_state=seed).class_floors(fresh)
        ours.append(floors[np.arange(FRESH), likeliest].mean())
        too_high += (floors > truth).any()
        theirs.append(_algorithm_1(X, y, fresh, likeliest, assumption))
        truths.append(truth.max(axis=1).mean())
    return (
        f"| {name} | {X.shape[1]} | {constant} | {rows:,} | {np.mean(ours):.3f} | "
        f"{np.mean(theirs, axis=0).max():.3f} | {np.mean(truths):.3f} | {too_high} of {SEEDS} |"
    )


def _skin():
    if not DATA.is_dir():
        return [NO_DATA]
    table = read("skin")
    table = table[np.random.default_rng(0).permutation(len(table))]
    X, y = table.drop("label"), table["label"].to_numpy()
    assumption = sf.Lipschitz(0.5, scale="log-odds")
    cert = sf.certify(X[:SKIN_ROWS], y[:SKIN_ROWS], assumption, target=SKIN_TARGET)
    accepted, right = cert.accept(X[SKIN_ROWS:]), cert.predict(X[SKIN_ROWS:]) == y[SKIN_ROWS:]
    return [
        f"Pixel colours labelled as skin or not (UCI). {SKIN_ROWS:,} random rows are fitted, "
        "assuming that the log-odds change by at most 0.5 for each step of colour, and the other "
        f"{len(right):,} are scored.",
        "",
        f"| floor at least {SKIN_TARGET} | right among those | constants refuted below |",
        "|--:|--:|--:|",
        f"| {accepted.mean():.1%} | {right[accepted].mean():.2%} | {cert.smallest_constant:.2f} |",
    ]


def _fit_and_score(rows, n_jobs=None):
    (X, y), new = wave().sample(rows, 0), wave().sample(rows, 1)[0]
    cert, fit = timed(sf.certify, X, y, WAVE, n_jobs=n_jobs)
    return fit, timed(cert.floor, new)[1]


def _trust_score_core(rows):
    from sklearn.neighbors import KDTree

    (X, y), new = wave().sample(rows, 0), wave().sample(rows, 1)[0]
    trees, fit = timed(lambda: [KDTree(X[y == label]) for label in (0, 1)])
    return fit, timed(lambda: [tree.query(new, k=2) for tree in trees])[1]


def _speed():
    _fit_and_score(1000)
    times = {
        "KDTree": _trust_score_core(ROWS),
        "surefloor, one thread": _fit_and_score(ROWS, 1),
        f"surefloor, all {thread_count(None)} cores": _fit_and_score(ROWS),
    }
    return [
        f"| {name} | {fit:.2f} s | {score:.2f} s | {(fit + score) / sum(times['KDTree']):.2f} × |"
        for name, (fit, score) in times.items()
    ]


def _streamed_fit(rows):
    batches = range(rows // BATCH)
    stream = Stream(lambda: (LabelledRows.checked(*wave().sample(BATCH, i)) for i in batches))
    return [timed(fit_under, WAVE, stream, Settings())[1]]


def _cost(work, rows):
    _fit_and_score(1000)
    return sum(work(rows)), peak_bytes()


def _scaling(name, work, rows):
    lines, earlier = [], None
    for count in (rows, 10 * rows):
        seconds, peak = in_a_new_process(_cost, work, count)
        growth = f"{seconds / earlier:.1f} ×" if earlier else ""
        lines.append(f"| {name} | {count:,} | {seconds:.1f} s | {growth} | {peak / 1e6:,.0f} MB |")
        earlier = seconds
    return lines


def run() -> str:
    return "\n".join(
        [
            "### Tightness of Lipschitz floors",
            "",
            f"The mean floor of the likeliest label on {FRESH:,} fresh points, over {SEEDS} seeds, "
            "at δ = 0.05. Algorithm 1 gets the points scaled into the unit cube, the constant that "
            f"this implies, and the best in hindsight of {len(CELLS_AN_AXIS)} cell sizes. The last "
            "column counts the fits with any floor above the truth.",
            "",
            "| task | d | constant | rows | `Lipschitz` | Algorithm 1 | truth | too high |",
            "|---|--:|---|--:|--:|--:|--:|--:|",
            *(_tightness(*task) for task in TASKS),
            "",
            "### Skin colours",
            "",
            *_skin(),
            "",
            "### Speed of Lipschitz floors",
            "",
            f"Fitting {ROWS:,} rows of wave and scoring as many, in one run with warm kernels. The "
            "comparison is the core of the trust score, which gives no guarantee: one scikit-learn "
            "KDTree for each class, queried with k = 2, on one thread.",
            "",
            "| | fit | score | time against KDTree |",
            "|---|--:|--:|--:|",
            *_speed(),
            "",
            "### Lipschitz floors on ten times the rows",
            "",
            "Each line is a new process on wave. Its peak memory includes the interpreter and the "
            f"data. A streamed fit reads batches of {BATCH:,} rows twice, and its time includes "
            "drawing them.",
            "",
            "| work | rows | time | growth | peak memory |",
            "|---|--:|--:|--:|--:|",
            *_scaling("fit and score in memory", _fit_and_score, ROWS // 10),
            *_scaling("streamed fit", _streamed_fit, ROWS),
        ]
    )
