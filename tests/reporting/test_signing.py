"""What the signer of a page reads first and last, and the groups that accept nothing."""

import datetime
import hashlib
import re
from importlib.metadata import version

import numpy as np
import pytest

import surefloor as sf
from surefloor.certificate import fit_of
from tests.reporting.cases import Page, case

pytestmark = pytest.mark.usefixtures("unrendered")


def opening(report):
    return Page(re.search("<h1.*</h1>", report.html)[0]).text


def with_columns(certificate, **columns):
    return fit_of(certificate).with_header(columns=tuple(columns.items())).certificate()


@pytest.mark.parametrize(
    ("name", "columns", "words"),
    [
        (
            "scores",
            {"score": ("<b>",)},
            "at least a 95% chance of being right, judging by its “<b>”.",
        ),
        ("columns", {}, "within every combination of “sex” and “region”."),
        ("reversed groups", {"by": ("site",)}, "within every value of “site”."),
        ("logits per class", {"logits": ("a", "b")}, "(0: 90%, 1: 95%), judging by one score made"),
        ("several scores", {}, "one score made from “margin” and “agreement”"),
        ("meaning", {}, "95% chance that the label is in the top 3"),
        ("units", {"unit": ("patient",)}, "with each “patient” counting equally"),
        ("logistic", {"features": ("age", "pay")}, "judging by “age” and “pay”."),
        ("realizable", {}, "hold, each accepted prediction"),
        ("no target", {}, "is at least its floor"),
        ("nothing accepted", {}, "This certificate accepts nothing"),
        ("campaign with no labels", {}, "This certificate accepts nothing"),
    ],
)
def test_the_first_sentence_holds_the_target_and_the_columns(name, columns, words):
    assert words in opening(sf.report(with_columns(case(name).certificate, **columns)))


@pytest.mark.filterwarnings("ignore:these scores are distributed")
def test_it_is_withdrawn_when_the_promise_fails_but_not_for_a_slice():
    made = case("scores")
    every_third = np.arange(len(made.y)) % 3 == 0
    failed = sf.report(made.certificate, made.new, made.y & every_third)
    assert opening(failed).startswith("Do not rely")
    sliced = sf.report(
        made.certificate, np.ones(2000), np.arange(2000) >= 30, slices=np.arange(2000) // 100
    )
    assert sliced.audit.verdict == "failed"
    assert opening(sliced).startswith("If the conditions")


def test_the_block_to_sign_says_what_is_signed(tmp_path):
    made = case("scores")
    made.certificate.save(tmp_path / "cert")
    before, report = datetime.date.today(), made.report(name="<i>week 3</i>.csv")
    block = Page(report.html).text.partition("Sign-off")[2]
    fingerprint = hashlib.sha256((tmp_path / "cert").read_bytes()).hexdigest()
    data = "<i>week 3</i>.csv; 2,000 rows with labels"
    for words in (
        opening(report),
        fingerprint,
        data,
        "4,000 labelled",
        f"surefloor {version('surefloor')}",
        "Signature",
    ):
        assert words in block
    assert str(before) in block or str(datetime.date.today()) in block


def test_groups_that_accept_nothing_are_called_out_with_what_they_lack():
    def fitted(sizes):
        names = np.repeat(list(sizes), list(sizes.values()))
        wrong_every = np.select([names == "close", names == "poor"], [12, 4], 10**6)
        right = np.arange(1, len(names) + 1) % wrong_every > 0
        return sf.certify_scores(np.ones(len(names)), right, by=names, target=0.9)

    sizes = {"fine": 500, "tiny": 20, "close": 600, "poor": 500}
    page = Page(sf.report(fitted(sizes)).html)
    assert page.text.index("3 of 4 groups accept nothing") < page.text.index("It holds only if")
    assert page.row("poor")[-1] == "no sign that more would help"
    tiny, close = (int(re.sub(r"\D", "", page.row(name)[-1])) for name in ("tiny", "close"))

    def accepts(name, more):
        return fitted(sizes | {name: sizes[name] + more}).accept([1.0], by=[name])[0]

    assert accepts("tiny", tiny)
    assert not accepts("tiny", tiny - 1)
    assert accepts("close", 2 * close)
    assert not accepts("close", close // 3)
    assert "accept nothing" not in sf.report(case("unimodal").certificate).html


def test_groups_that_share_their_evidence_get_no_estimate():
    page = Page(sf.report(case("additive").certificate).html)
    assert page.row("sex=M, region=isles")[0] == "0"
    assert "share their evidence" in page.text
    assert "Labels lacking" not in page.text
    assert "floors of its own" not in page.text
