import pickle
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
from scipy.spatial import KDTree

import surefloor as sf
from surefloor.certificate import storage
from surefloor.research.distributions import wave

X, Y = wave().sample(3000, 0)


@pytest.fixture(scope="module")
def cert():
    return sf.certify(X, Y, sf.Lipschitz(3.1))


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
@pytest.mark.parametrize(
    ("assumption", "rows"),
    [(sf.Lipschitz(3.1), 3000), (sf.Lipschitz([12, 13], "log-odds"), 3000), (sf.Lipschitz(1), 2)],
    ids=["one constant", "two constants", "no cones"],
)
def test_saving_and_pickling_lose_nothing(assumption, rows, tmp_path):
    cert = sf.certify(X[:rows], Y[:rows], assumption, target=0.5)
    cert.save(tmp_path / "a.sfc")
    for copy in (sf.load(tmp_path / "a.sfc"), pickle.loads(pickle.dumps(cert))):
        np.testing.assert_array_equal(copy.class_floors(X), cert.class_floors(X))
        np.testing.assert_array_equal(copy.breakdown(X), cert.breakdown(X))
        assert copy.explain(X[0]) == cert.explain(X[0])
        assert (copy.guarantee, copy._fit.facts()) == (cert.guarantee, cert._fit.facts())
        assert not copy._fit.cones.cells.centres.flags.writeable


def test_a_new_process_gives_the_same_floor_and_compiles_nothing_at_import(cert, tmp_path):
    cert.save(tmp_path / "a.sfc")
    program = (
        "import sys, surefloor as sf; from surefloor.methods.lipschitz import search, tree; "
        "assert not search._search.signatures + tree._grow.signatures; "
        "print(sf.load(sys.argv[1]).floor([[0.25, 0.25]])[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.sfc"])
    assert float(printed) == cert.floor([[0.25, 0.25]])[0] > 0


def test_no_training_row_is_kept(cert):
    cells, points = cert._fit.cones.cells, cert._fit.metric.place(X)
    assert cells.rows.min() >= 5
    assert KDTree(points).query(cells.centres)[0].min() > 1e-9


@pytest.mark.parametrize(
    ("entry", "damage"),
    [
        ("constant", lambda value: None),
        ("constant", lambda value: -value),
        ("feature_constants", lambda value: np.ones(2)),
        ("scale", lambda value: "logit"),
        ("origin", lambda value: value[:1]),
        ("smallest_constant", lambda value: "large"),
        ("cones/cell", lambda value: value + 1),
        ("cones/cell", lambda value: value - 1),
        ("cones/label", lambda value: value + 1),
        ("cones/label", lambda value: value[::-1]),
        ("cones/agreeing", lambda value: value * 9),
        ("cones/bound", lambda value: value[1:]),
        ("cones/bound", np.ones_like),
        ("cones/active", lambda value: value[1:]),
        ("cones/cells/rows", np.zeros_like),
        ("cones/cells/centres", lambda value: value[:, :1]),
        ("cones/cells/centres", lambda value: value * 1e200),
        ("cones/cells/spread", lambda value: value * np.nan),
        ("cones/cells/spread", lambda value: value[1:]),
        ("cones/cells/slack", lambda value: -value),
    ],
)
def test_an_inconsistent_file_is_refused(cert, entry, damage, tmp_path):
    contents = section = deepcopy(
        {"kind": "lipschitz"} | cert._fit.header.contents() | cert._fit.contents()
    )
    *parents, name = entry.split("/")
    for parent in parents:
        section = section[parent]
    section[name] = damage(section[name])
    (tmp_path / "a.sfc").write_bytes(storage.pack(contents))
    with pytest.raises(sf.InputError, match=f"damaged.*{name.split('_')[-1].rstrip('s')}"):
        sf.load(tmp_path / "a.sfc")
