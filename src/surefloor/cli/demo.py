"""`surefloor demo`."""

import shlex
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefloor.api import load, start
from surefloor.cli.commands import run_command
from surefloor.cli.console import say
from surefloor.data.arrays import Floats
from surefloor.data.files import replacing
from surefloor.data.together import all_or_none

_UNSEEN = 4
_BUDGET = 200
_FAULTY = "D"
_FLAGS = "--label label --prediction prediction --score score"
_FIT = f"fit heldout.csv {_FLAGS}"
_COMMANDS = (
    f"{_FIT} -o digits.sfc",
    "score digits.sfc new.csv -o decided.csv",
    "report digits.sfc new.csv -o report.html",
    f"{_FIT} --features 'pixel_*' --reference train.csv -o gated.sfc",
    "score gated.sfc unseen.csv -o unseen-decided.csv",
    f"fit scans.csv {_FLAGS} --context scanner,hour -o scans.sfc",
    "score scans.sfc new-scans.csv -o scans-decided.csv",
)


def demo(*, out: str = "surefloor-demo") -> int:
    """Certify a small model of handwritten digits, from start to finish.

    Parameters
    ----------
    out
        The folder for the tables, the certificates and the report.
    """
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    say(f"Training a model on scikit-learn's digits. It never sees a {_UNSEEN}.")
    say(f"In scans.csv the scanners are made up, and {_FAULTY} often saves the wrong page.")
    with all_or_none(folder):
        for name, table in _tables().items():
            with replacing(folder / f"{name}.csv") as draft:
                draft.write_bytes(table.write_csv().encode())  # polars can miss a full disk
    with chdir(folder):
        for command in _COMMANDS:
            say("", f"$ surefloor {command}")
            status = run_command(shlex.split(command))
            if status:
                return status
        say("", *_findings(), "", *_campaign())
    say("", "To repeat it by hand:", f"  cd {shlex.quote(out)}")
    say(*(f"  surefloor {command}" for command in _COMMANDS))
    return 0


def _tables() -> dict[str, pl.DataFrame]:
    from sklearn.datasets import load_digits
    from sklearn.linear_model import LogisticRegression

    pixels, labels = load_digits(return_X_y=True)
    known = np.random.default_rng(0).permutation(np.flatnonzero(labels != _UNSEEN))
    train, heldout, new = np.split(known, [500, 1300])
    model = LogisticRegression(max_iter=1000).fit(pixels[train], labels[train])

    def outputs(X: Floats, columns: dict[str, Any]) -> pl.DataFrame:
        said = {"prediction": model.predict(X), "score": model.predict_proba(X).max(axis=1)}
        return pl.DataFrame({"label": labels, **said, **columns})

    table = outputs(pixels, {f"pixel_{i}": c.astype(int) for i, c in enumerate(pixels.T)})
    rng = np.random.default_rng(1)
    scanner = rng.choice(["A", "B", "C", _FAULTY], len(labels), p=[0.3, 0.3, 0.25, 0.15])
    mixed_up = (scanner == _FAULTY) & (rng.random(len(labels)) < 0.6)
    scanned = np.where(mixed_up[:, None], pixels[rng.choice(known, len(labels))], pixels)
    scans = outputs(scanned, {"scanner": scanner, "hour": rng.integers(8, 18, len(labels))})
    return {
        "train": table[train].drop("prediction", "score"),
        "heldout": table[heldout],
        "new": table[new],
        "scans": scans[heldout],
        "new-scans": scans[new],
        "unseen": table[np.flatnonzero(labels == _UNSEEN)],
    }


def _findings() -> list[str]:
    is_right = (pl.col("label") == pl.col("prediction")).alias("right")
    decided = pl.read_csv("decided.csv").with_columns(is_right)
    right = decided["right"].to_numpy()
    accepted = (decided["decision"] == "accept").to_numpy()

    unseen = pl.read_csv("unseen-decided.csv")
    by_score = load("digits.sfc").floor(unseen["score"]) >= 0.95
    gated = (unseen["decision"] == "accept").to_numpy()
    outliers = unseen["reason"].eq_missing("outlier").to_numpy()

    scans = pl.read_csv("scans-decided.csv").with_columns(is_right)
    weak = scans.filter(reason="weak segment")["right"]
    kept = scans.filter(decision="accept")["right"]
    return [
        f"Of {len(right)} new digits, {accepted.sum()} were accepted, with "
        f"{(accepted & ~right).sum()} wrong; the {(~accepted).sum()} sent to review hold "
        f"{(~accepted & ~right).sum()} errors.",
        f"Every {_UNSEEN} is predicted wrongly, and no promise covers a class that the labelled "
        f"rows lack. By score alone, {by_score.mean():.0%} of them would be accepted. The outlier "
        f"gate marks {outliers.mean():.0%} as outliers, and {gated.mean():.0%} are accepted.",
        f"Of {len(scans)} new scans, {len(weak)} are in a weak segment, and {(~weak).sum()} of "
        f"those are wrong. {len(kept)} others were accepted, with {(~kept).sum()} wrong.",
    ]


def _campaign() -> list[str]:
    pool = pl.read_csv("heldout.csv")
    score = pool["score"].to_numpy()
    right = (pool["label"] == pool["prediction"]).to_numpy()
    certificate = start(score, budget=_BUDGET)
    lines = [
        f"If those {len(pool)} held-out digits had no labels, `surefloor start`, `pick` and "
        f"`update` would choose which to label. With a budget of {_BUDGET}:"
    ]
    while len(rows := certificate.pick(score)):
        certificate = certificate.update(score[rows], right[rows], ids=rows)
        accepted = certificate.accept(score).mean()
        lines.append(f"  after {certificate.guarantee.rows:>3} labels, {accepted:.0%} are accepted")
    return lines
