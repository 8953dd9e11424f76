"""A whole new kind, with an input of its own, made by the steps in CONTRIBUTING.md."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import surefloor as sf
from surefloor import certificate as base
from surefloor.bounds.binomial import lower
from surefloor.certificate import as_certificate
from surefloor.data.arrays import query_features
from surefloor.stored.opening import KINDS

VOTES = base.Input("new", "votes", "numbers", ("first", "second"))


@dataclass(frozen=True, eq=False, repr=False)
class AgreementFit(base.Fit):
    """A floor for the rows on which two models give the same vote, and 0 for the rest."""

    kind = "agreement"
    inputs = (VOTES, base.prediction_input())
    floor: float

    def assess(self, query):
        first, second = query_features(query.new, "votes", None, 2).values.T
        bad = base.Reason.BAD_VALUE.where(np.isnan(first + second))
        return base.Assessment(self.floor * (first == second), bad, query.predicted(len(bad)))

    def contents(self):
        return {"floor": self.floor}

    @classmethod
    def read(cls, header, file):
        return cls(header, file.number("floor", 0, 1))


def certify_agreement(votes, correct, delta=0.05):
    agree = votes[:, 0] == votes[:, 1]
    promise = base.Guarantee.of(
        event="the prediction is right",
        inputs=["whether the votes agree"],
        assumption="the rows are independent",
        delta=delta,
        rows=len(votes),
    )
    header = base.Header(promise, base.Targets(0.9), digest=0)
    floor = float(lower(correct[agree].sum(), agree.sum(), delta))
    return as_certificate(AgreementFit(header, floor))


def test_a_new_kind_needs_one_registration_and_no_other_edit(run, rng, monkeypatch):
    monkeypatch.setitem(KINDS, "agreement", f"{__name__}:AgreementFit")
    votes = rng.integers(2, size=(2000, 2))
    agree = votes[:, 0] == votes[:, 1]
    label = np.where(rng.random(2000) < np.where(agree, 0.97, 0.5), votes[:, 0], 2)
    correct = label == votes[:, 0]
    certify_agreement(votes[:1000], correct[:1000]).save("votes.sfc")

    cert = pickle.loads(pickle.dumps(sf.load("votes.sfc")))
    assert cert.accept([[1, 1], [0, 1]]).tolist() == [True, False]
    assert sf.audit(cert, votes[1000:], correct[1000:]).passed
    assert "whether the votes agree" in sf.report(cert, votes[1000:], correct[1000:]).html

    columns = {"second": votes[:, 1], "first": votes[:, 0], "prediction": votes[:, 0]}
    pl.DataFrame(columns | {"label": label})[1000:].write_csv("new.csv")
    run("score votes.sfc new.csv -o decided.csv")
    assert (pl.read_csv("decided.csv")["decision"] == "accept").to_list() == agree[1000:].tolist()
    assert "Passed" in run("audit votes.sfc new.csv").out
    run("report votes.sfc new.csv -o page.html")
    assert "How high the floors are" in Path("page.html").read_text()
