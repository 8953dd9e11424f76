"""Certificate files: whole or refused, and readable for ever."""

import io
import json
import pickle
import subprocess
import sys
import zipfile
from hashlib import sha256

import numpy as np
import pytest

import surefloor as sf
from surefloor.stored.opening import KINDS
from tests.released import kinds

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

SAVED = sorted(kinds.FOLDER.glob("v*/*.sfc"))
CURRENT = [path for path in SAVED if path.parent == SAVED[-1].parent]
SCORES = SAVED[-1].parent / "scores.sfc"


def name_of(path):
    return f"{path.parent.name}-{path.stem}"


def record(path):
    return json.loads(path.with_suffix(".json").read_text())


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return path


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def with_document(path, **changes):
    parts = members(path)
    return parts | {"certificate.json": json.dumps(json.loads(parts["certificate.json"]) | changes)}


@pytest.mark.parametrize("path", SAVED, ids=name_of)
def test_every_released_format_still_opens(path):
    expected = record(path)
    found = kinds.answers(sf.load(path), expected["query"])
    if path.stem in kinds.WITHDRAWN:
        expected["answers"] = kinds.without_floors(expected["answers"])
    if path.parent.name == "v1":
        found["guarantee"] = kinds.as_version_1_said(found["guarantee"])
    assert found.pop("floor") == pytest.approx(expected["answers"].pop("floor"), abs=1e-12)
    assert found == expected["answers"]


def test_every_kind_has_a_file_of_the_current_format():
    assert {sf.load(path)._fit.kind for path in CURRENT} == set(KINDS)


def test_the_same_fit_gives_the_same_bytes_and_survives_saving_and_pickling(tmp_path):
    again = kinds.build()
    for name, (certificate, query) in kinds.build().items():
        certificate.save(first := tmp_path / name)
        for copy in (again[name][0], sf.load(first), pickle.loads(pickle.dumps(certificate))):
            copy.save(second := tmp_path / f"{name}-copy")
            assert second.read_bytes() == first.read_bytes(), name
            assert kinds.answers(copy, query) == kinds.answers(certificate, query), name


def test_a_new_process_needs_no_heavy_library_to_use_a_score_certificate():
    program = (
        "import sys, surefloor as sf; print(sf.load(sys.argv[1]).floor([-0.98], by=[1])[0]);"
        "print([m for m in ('sklearn', 'numba', 'scipy', 'matplotlib', 'polars') if m in "
        "sys.modules])"
    )
    floor, loaded = subprocess.check_output(
        [sys.executable, "-c", program, SCORES], text=True
    ).splitlines()
    assert (float(floor), loaded) == (record(SCORES)["answers"]["floor"][3], "[]")


def test_foreign_missing_and_newer_files_are_told_apart(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(SCORES.read_bytes()[:-30])
    for path, message in [
        (tmp_path / "table.csv", "not a surefloor certificate"),
        (tmp_path / "empty", "not a surefloor certificate"),
        (zipped(tmp_path / "other.zip", {"a.npy": npy([1])}), "not a surefloor certificate"),
        (tmp_path / "cut", "truncated"),
        (tmp_path / "absent", "cannot read"),
        (tmp_path, "cannot read"),
        (zipped(tmp_path / "newer", with_document(SCORES, version=99)), "version 99.*upgrade"),
        (zipped(tmp_path / "novel", with_document(SCORES, kind="novel")), "'novel'.*upgrade"),
    ]:
        with pytest.raises(sf.InputError, match=message):
            sf.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda floor: npy(floor[:-1]), "inconsistent"),
        (lambda floor: npy(floor[::-1]), "inconsistent"),
        (lambda floor: npy(floor + 0.5), "inconsistent"),
        (lambda floor: npy(floor * np.nan), "inconsistent"),
        (lambda floor: npy(floor.astype(object)), "not float64"),
        (lambda floor: npy(floor).replace(b",), }" + b" " * 12, b"000000000000,), }"), "shape"),
        (lambda floor: npy(np.zeros(10_000_000)), "too large"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, change, message):
    parts = members(SCORES)
    parts["curves/up/floor.npy"] = change(np.load(io.BytesIO(parts["curves/up/floor.npy"])))
    with pytest.raises(sf.InputError, match=message):
        sf.load(zipped(tmp_path / "bad", parts))


def test_a_flipped_bit_is_refused_or_harmless(tmp_path, rng):
    whole, expected = SCORES.read_bytes(), record(SCORES)
    refused = 0
    for place in rng.integers(len(whole), size=600):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        (tmp_path / "flipped").write_bytes(damaged)
        try:
            assert (
                kinds.answers(sf.load(tmp_path / "flipped"), expected["query"])
                == expected["answers"]
            )
        except sf.InputError:
            refused += 1
    assert refused > 400


def mutate_document(document, rng):
    key = rng.choice(list(document))
    if isinstance(document[key], dict) and document[key] and rng.random() < 0.8:
        return document | {key: mutate_document(document[key], rng)}
    junk = [
        None,
        -1,
        0,
        1,
        2,
        10**400,
        1e308,
        float("nan"),
        "",
        "x",
        [],
        [1],
        ["a"],
        [[]],
        {},
        True,
    ]
    return document | {key: junk[rng.integers(len(junk))]}


def mutate_array(array, rng):
    changes = [
        lambda: array[:-1],
        lambda: array[:0],
        lambda: array[::-1],
        lambda: array[None],
        lambda: -array,
        lambda: array * 0,
        lambda: array + 10**6,
        lambda: array.astype(float),
        lambda: np.concatenate([array, array]),
    ]
    return changes[rng.integers(len(changes))]()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("path", CURRENT, ids=name_of)
def test_fuzzed_contents_end_in_floors_or_an_input_error(path, tmp_path, rng):
    query, original = record(path)["query"], members(path)
    refused = 0
    for _ in range(50):
        name = "certificate.json" if rng.random() < 0.5 else rng.choice(list(original))
        if name.endswith(".json"):
            data = json.dumps(mutate_document(json.loads(original[name]), rng))
        else:
            data = npy(mutate_array(np.load(io.BytesIO(original[name])), rng))
        try:
            certificate = sf.load(zipped(tmp_path / "fuzzed", original | {name: data}))
            assert certificate._repr_html_()
            assert all(0 <= floor <= 1 for floor in kinds.answers(certificate, query)["floor"])
        except sf.InputError:
            refused += 1
    assert refused > 12


def test_a_failed_save_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.sfc").write_bytes(b"earlier")
    monkeypatch.setattr(np.lib.format, "write_array", disk_full)
    with pytest.raises(sf.InputError, match="No space left"):
        sf.load(SCORES).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_reports_fingerprint_is_that_of_the_file_that_was_loaded():
    oldest = kinds.FOLDER / "v1" / "scores.sfc"
    assert sha256(oldest.read_bytes()).hexdigest() in sf.report(sf.load(oldest)).html
