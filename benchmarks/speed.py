"""A score certificate against isotonic regression, in one run."""

import numpy as np
from sklearn.isotonic import IsotonicRegression

import surefloor as sf
from benchmarks.common import HIGHLIGHTS, section, table, timed

ROWS, REPEATS = 10**6, 7


def _best(work, calls=1):
    return min(timed(lambda: [work() for _ in range(calls)])[1] for _ in range(REPEATS)) / calls


def run():
    rng = np.random.default_rng(0)
    score, new = rng.beta(5, 1, (2, ROWS))
    correct, row = rng.random(ROWS) < score, new[:1]
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(score, correct)
    cert = sf.certify_scores(score, correct)
    times = {
        "fit, with a target": (
            _best(lambda: sf.certify_scores(score, correct)),
            _best(lambda: isotonic.fit(score, correct)),
        ),
        "answer a batch": (_best(lambda: cert.floor(new)), _best(lambda: isotonic.predict(new))),
        "answer one row": (
            _best(lambda: cert.floor(row), 500),
            _best(lambda: isotonic.predict(row), 500),
        ),
    }
    rows = [
        [name, f"{ours * 1e3:.3g} ms", f"{theirs * 1e3:.3g} ms", f"{ours / theirs:.2f} ×"]
        for name, (ours, theirs) in times.items()
    ]
    HIGHLIGHTS[f"Fitting {ROWS:,} scores; answering one row"] = f"{rows[0][1]}; {rows[2][1]}"
    return section(
        "Speed of score certificates",
        f"{ROWS:,} distinct scores; the best of {REPEATS} runs.",
        table(["", "surefloor", "scikit-learn's `IsotonicRegression`", "ratio"], rows),
    )
