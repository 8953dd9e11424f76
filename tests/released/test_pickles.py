"""Pickles that earlier releases wrote still load, and give the floors that they gave."""

import json
import pickle
from pathlib import Path

import pytest

from tests.released import kinds

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

PICKLES = sorted(Path(__file__).parent.glob("pickles/v*/*.pickle"))


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_released_pickle_still_loads(path):
    record = json.loads(path.with_suffix(".json").read_text())
    expected, loaded = record["answers"], pickle.loads(path.read_bytes())
    if path.stem in kinds.WITHDRAWN:
        expected = kinds.without_floors(expected)
    for copy in (loaded, pickle.loads(pickle.dumps(loaded))):
        certificate = getattr(copy, "certificate_", copy)
        table = copy.decide(**record["query"], target=None if certificate.target else 0.9)
        assert table["floor"].to_list() == pytest.approx(expected["floor"], abs=1e-12)
        for name in set(table.columns) - {"floor"}:
            assert table[name].to_list() == expected[name]
        assert certificate.target == expected["target"]
        assert certificate.guarantee.assumption in expected["guarantee"]
