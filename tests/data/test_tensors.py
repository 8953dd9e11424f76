"""PyTorch's tensors, through a stand-in that refuses what they refuse."""

import numpy as np
import pandas as pd
import pytest

import surefloor as sf
from surefloor.data.arrays import as_features, as_floats


class Tensor:
    def __init__(self, values, dtype="float32", grad=False):
        self.values, self.dtype, self.grad = values, f"torch.{dtype}", grad

    def detach(self):
        return Tensor(self.values, self.dtype.removeprefix("torch."))

    def cpu(self):
        return self

    def float(self):
        return Tensor(self.values, grad=self.grad)

    def numpy(self):
        if self.grad:
            raise RuntimeError("it requires grad")
        return np.asarray(self.values, self.dtype.removeprefix("torch."))

    def __array__(self, dtype=None, copy=None):
        return self.numpy()


VALUES = [0.5, 0.99609375, 2.0**100]  # bfloat16 holds these, and float16 does not


@pytest.mark.parametrize(
    "data",
    [
        Tensor(VALUES, grad=True),
        Tensor(VALUES, "bfloat16", grad=True),
        [Tensor(value, "bfloat16", grad=True) for value in VALUES],
        pd.Series(VALUES).map(lambda value: Tensor(value, grad=True)),
    ],
)
def test_tensors_are_converted_exactly(data):
    assert as_floats(data, "score").tolist() == VALUES


def test_a_double_tensor_keeps_its_digits_and_a_narrow_one_says_how_coarse_it_is():
    assert as_floats(Tensor([0.1], "float64", grad=True), "score")[0] == 0.1
    assert as_features([Tensor(VALUES, "bfloat16")], "X").epsilon == 2.0**-7


def test_tensors_give_the_floors_of_arrays(rng):
    logits = (rng.normal(size=(400, 3)) * 5).astype(np.float32)
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    tensor, labels = Tensor(logits, grad=True), [Tensor(label, "int64") for label in y]
    cert = sf.certify_outputs(tensor, labels, kind="logits", target=0.8)
    floors = sf.certify_outputs(logits, y, kind="logits", target=0.8).floor(logits)
    assert floors.max() > 0.8
    assert np.array_equal(cert.floor(tensor), floors)
    assert cert.explain(Tensor(logits[0], grad=True)).floor == floors[0]
