import numpy as np
import pytest

import surefloor as sf
from surefloor.certificate import storage

X, Y, NEW = [1, 2, 3, 6], ["no", "no", "no", "yes"], np.arange(-1, 9, 0.5)
ASSUMPTIONS = {
    name: sf.Realizable(name, positive="yes")
    for name in ("thresholds", "singletons", "boxes", "halfspaces")
} | {"margin": sf.Margin(1.1, unlabeled=np.float32([7, 20]))}


def saved(name, folder, **changes):
    cert = sf.certify(X, Y, ASSUMPTIONS[name])
    contents = {"kind": cert._fit.kind, **cert._fit.header.contents(), **cert._fit.contents()}
    (folder / "c.sfc").write_bytes(storage.pack(contents | changes))
    return folder / "c.sfc"


@pytest.mark.parametrize("name", ASSUMPTIONS)
@pytest.mark.parametrize("rows", [slice(None), slice(0, 3), slice(3, 4)])
def test_a_loaded_certificate_is_the_same(name, rows, tmp_path):
    cert = sf.certify(X[rows], Y[rows], ASSUMPTIONS[name])
    cert.save(tmp_path / "c.sfc")
    loaded = sf.load(tmp_path / "c.sfc")
    assert cert.class_floors(NEW).any()
    np.testing.assert_array_equal(loaded.class_floors(NEW), cert.class_floors(NEW))
    assert [loaded.explain(x) for x in NEW[::4]] == [cert.explain(x) for x in NEW[::4]]
    assert loaded._fit.facts() == cert._fit.facts()
    assert loaded._fit.facts()["holds_training_rows"]


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("halfspaces", "hypotheses", "os.system"),
        ("halfspaces", "positive", 2),
        ("halfspaces", "is_positive", np.array([0, 1, 0, 1])),
        ("halfspaces", "points", np.zeros((4, 1))),
        ("halfspaces", "points", np.zeros((0, 1))),
        ("boxes", "points", np.zeros((4, 2))),
        ("boxes", "rows", np.array([0, 1, 2, 4])),
        ("thresholds", "is_positive", np.array([1, 0])),
        ("singletons", "points", np.array([[np.nan]])),
        ("margin", "margin", 0),
        ("margin", "margin", 1e-300),
        ("margin", "size", 1),
        ("margin", "epsilon", 0),
        ("margin", "points", np.zeros((0, 1))),
        ("margin", "labels", np.array([0, 0, 0, 1, 2])),
        ("margin", "steps", np.array([0])),
    ],
)
def test_a_damaged_file_is_refused(name, field, value, tmp_path):
    assert sf.load(saved(name, tmp_path)).floor([6]) == 1
    with pytest.raises(sf.InputError, match="damaged"):
        sf.load(saved(name, tmp_path, **{field: value}))


@pytest.mark.parametrize("name", ["halfspaces", "margin"])
def test_every_field_is_required(name, tmp_path):
    for field in sf.certify(X, Y, ASSUMPTIONS[name])._fit.contents():
        with pytest.raises(sf.InputError, match=field):
            sf.load(saved(name, tmp_path, **{field: None}))
