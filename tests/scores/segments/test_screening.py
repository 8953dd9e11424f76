import numpy as np
import pytest

from surefloor.errors import InputError
from surefloor.scores.segments.context import as_context
from surefloor.scores.segments.screening import screen
from surefloor.scores.segments.search import weak_segments

RNG = np.random.default_rng(0)
HIT, PREDICTED = np.arange(600) >= 100, RNG.integers(3, size=600)  # sorted by outcome
LABEL = np.array(["x", "y", "z"])[np.where(HIT, PREDICTED, (PREDICTED + 1) % 3)]


@pytest.mark.parametrize(
    "copy",
    [
        HIT,
        LABEL,
        np.where(RNG.random(600) < 0.5, LABEL, None),
        np.where(HIT, None, RNG.choice(["typo", "blur"], 600)),
        RNG.random(600) + ~HIT,
    ],
)
def test_a_copy_of_the_outcome_is_refused(copy):
    with pytest.raises(InputError, match="'it' reveals which predictions are right"):
        screen(as_context({"it": copy}, 600), HIT, PREDICTED)


def test_a_constant_column_is_no_copy_even_if_one_class_holds_every_miss():
    assert screen(as_context({"it": "same"}, 600), HIT, HIT.astype(int)) == ()


def test_an_id_is_ignored_with_a_note_and_a_strong_column_is_not():
    context = as_context({"id": np.arange(600), "blurred": np.arange(600) < 80}, 600)
    (note,) = screen(context, HIT, PREDICTED)
    assert note.startswith("ignored the column 'id':")
    assert list(map(str, weak_segments(context, HIT, 0.9))) == ["blurred is True"]
