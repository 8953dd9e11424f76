"""A certificate that keeps points says so, also after it is saved and opened."""

import numpy as np
import pytest

import surefloor as sf
from surefloor.cli import main

X = np.linspace(0, 1, 200)
CLEAN = X > 0.5
NOISY = np.random.default_rng(0).random(len(X)) < X
APART = abs(X - 0.5) > 0.1

CASES = {
    "lipschitz": (X, NOISY, sf.Lipschitz(1.0), "holds points"),
    "grid": (X, NOISY, sf.Grid(1.0, cell_side=0.001), "holds the cell of every labelled row"),
    "margin": (X[APART], CLEAN[APART], sf.Margin(0.1), "holds labelled rows"),
    "unlabelled": ([0, 1], [0, 1], sf.Margin(0.1, X[APART]), "also holds the unlabelled rows"),
    "realizable": (X, CLEAN, sf.Realizable("thresholds"), "holds labelled rows"),
    "logistic": (X, CLEAN, sf.Logistic(), "holds labelled rows"),
}

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.SurefloorWarning")


@pytest.mark.parametrize("name", CASES)
def test_show_says_what_the_file_holds(name, tmp_path, capsys):
    features, labels, assumption, words = CASES[name]
    sf.certify(features, labels, assumption).save(tmp_path / "c.sfc")

    assert main(["show", str(tmp_path / "c.sfc")]) == 0

    shown = " ".join(capsys.readouterr().out.split())
    assert "Privacy: this certificate holds" in shown
    assert words in shown


def test_an_ellipsoid_keeps_no_rows():
    rng = np.random.default_rng(0)
    features = rng.normal(size=5000)
    labels = rng.logistic(size=5000) < features
    fit = sf.certify(features, labels, sf.Logistic())._fit

    assert fit.contents()["exact"] is None
    assert fit.privacy is None
